#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "member/common/base/executor.h"
#include "member/proxy/identity.h"
#include "member/proxy/permission_cache.h"
#include "member/proxy/upstream_watch.h"

namespace quorate::proxy {

// Assigns the watchers of all sessions to upstream watches. It does no I/O. Use it from the loop,
// and destroy it after its sessions and after the loop has ended.
//
// A watcher is only a revision in an event log, so it can move between upstream watches without a
// gap or a repeat. Shared watches use the proxy's credential. A range has more than one shared
// watch only while some watchers catch up. If the permission cache cannot decide about a watcher,
// the watcher gets a private watch that uses its own token.
class Hub final : private UpstreamWatch::Owner {
 public:
  struct Options {
    // A watcher that asks for fragments gets responses below this, where it can.
    size_t fragment_bytes = 2 << 20;
    // See UpstreamWatch::LimitBuffer. While all logs together exceed `total_bytes`, the limit is
    // zero.
    size_t watch_buffer_bytes = 1 << 20;
    size_t total_bytes = 64 << 20;
    // What the memory limit allows.
    size_t max_watchers = SIZE_MAX;
  };

  struct Counts {
    size_t sessions = 0;
    size_t watchers = 0;
    size_t behind = 0;
    size_t shared_watches = 0;
    size_t private_watches = 0;
    size_t log_bytes = 0;
    // What sharing saves the cluster: watchers now, and responses with events since the start.
    size_t saved_watchers = 0;
    uint64_t saved_responses = 0;
  };

  Hub(Executor& executor, const Clock& clock, Upstream& upstream, Credential& credential,
      const KeySpace& keys, Options options);

  // A client has logged in through the proxy. Send the client its token in `done`, which may be
  // called synchronously: watches with that token can be shared only from then on.
  void OnLogin(const std::string& token, const std::string& user, Task done);

  Counts Count() const;
  PermissionCache::Mode mode() const { return permissions_.mode(); }

 private:
  friend class Session;

  bool MayShare(const Session& session) const;
  // Gives an unassigned watcher an upstream watch that has, or will have, its next revision.
  void Assign(Watcher& watcher);
  UpstreamWatch* FindSharedWatch(const Watcher& watcher);
  void Move(Watcher& watcher, bool shared);

  void OnEvents(UpstreamWatch& watch) override;
  void OnProgress(UpstreamWatch& watch, bool periodic) override;
  void OnCompacted(UpstreamWatch& watch, Revision revision) override;
  void OnHistoryBroken(UpstreamWatch& watch, Revision revision) override;
  void OnRejected(UpstreamWatch& watch, const absl::Status& reason) override;

  void Tick();
  void Maintain(UpstreamWatch& watch);
  void Merge(const std::vector<UpstreamWatch*>& watches);
  void CloseIdleWatches();
  void CheckSoon();
  void CheckPermissions();
  void ApplyPermissions(Watcher& watcher);

  Executor& executor_;
  const UpstreamWatch::Context context_;
  Credential& credential_;
  const Options options_;
  PermissionCache permissions_;
  LoginCache logins_;
  std::list<Session*> sessions_;
  // The total weight of all sessions' watchers.
  size_t weight_ = 0;
  std::list<UpstreamWatch> watches_;
  std::map<WatchSpec, std::vector<UpstreamWatch*>> shared_watches_;
  // The cluster's header when a watcher was last admitted.
  etcdserverpb::ResponseHeader header_;
  size_t buffer_bytes_;
  uint64_t ticks_ = 0;
  uint64_t saved_responses_ = 0;
  bool check_due_ = true;
  // A reused buffer for the events of a response.
  std::string scratch_;
};

}  // namespace quorate::proxy
