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

// Gives the watchers of all sessions their feeds. It does no I/O. Use it from the loop, and destroy
// it after its sessions and after the loop has ended.
//
// A watcher is only a revision in a feed's log, so it can move between feeds with no gap or repeat.
// Shared feeds run on the proxy's credential. A range has more than one only while some watchers
// catch up. A watcher that the warden cannot judge has a feed of its own, on its own token.
class Hub final : private UpstreamWatch::Owner {
 public:
  struct Options {
    // A watcher that asks for fragments gets responses below this, where it can.
    size_t fragment_bytes = 2 << 20;
    // See Feed::Bound. While all logs together pass `total_bytes`, feeds have no room.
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
  };

  Hub(Executor& executor, const Clock& clock, Upstream& upstream, Credential& credential,
      const KeySpace& keys, Options options);

  // A login has passed through the proxy. Give its caller the token in `done`, which may be called
  // at once: only from then on can watches with that token be shared.
  void OnLogin(const std::string& token, const std::string& user, Task done);

  Counts Count() const;
  PermissionCache::Mode mode() const { return permissions_.mode(); }

 private:
  friend class Session;

  bool MayShare(const Session& session) const;
  // Gives a watcher that has no feed one that has, or will have, its next revision.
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
  // Of all sessions' watchers.
  size_t weight_ = 0;
  std::list<UpstreamWatch> watches_;
  std::map<WatchSpec, std::vector<UpstreamWatch*>> shared_watches_;
  // The cluster's, when a watcher was last admitted.
  etcdserverpb::ResponseHeader header_;
  size_t buffer_bytes_;
  uint64_t ticks_ = 0;
  bool check_due_ = true;
  // Where a response's events are put together.
  std::string scratch_;
};

}  // namespace quorate::proxy
