#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/api/command.pb.h"
#include "member/common/api/watch.pb.h"
#include "member/common/etcd/watch_protocol.h"
#include "member/store/principal.h"
#include "member/watch/catch_up.h"
#include "member/watch/large_response.h"
#include "member/watch/watcher.h"

namespace quorate::watch {

class Hub;

// One Watch stream: its watchers, and what is said to its client.
//
// Each watcher gets every change of its range from its start revision on, once and in order, or
// is cancelled with the reason. Any header's revision follows all events up to that revision.
class Session {
 public:
  // The hub and the outlet outlive it.
  Session(Hub& hub, api::Caller caller, etcd::WatchSink& sink);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // The caller is judged by this member's state as it is, so let that reach its token first.
  void Handle(const etcdserverpb::WatchRequest& request);
  // New watchers are judged as `caller` from now on. It is for a signed token that has expired.
  void SetCaller(api::Caller caller) { caller_ = std::move(caller); }
  void OnWritable();

  // The rest is for the hub.
  bool congested() const { return large_ != nullptr || sink_.congested(); }
  // Past this size, a revision's events must go through SendLarge.
  size_t max_unsplit_bytes() const;
  WatchersBehind& behind() { return behind_; }
  std::map<int64_t, Watcher>& watchers() { return watchers_; }
  // `events` are whole revisions, and end with `last`.
  void SendEvents(Watcher& watcher, Revision first, Revision last, std::string_view events);
  // Sends one revision, whose first event for the watcher is at `first` of `page`. The session is
  // congested until that is done.
  void SendLarge(Watcher& watcher, std::shared_ptr<const HistoryPage> page, size_t first);
  void OnCompacted(Watcher& watcher);
  void OnCaughtUp();
  void NotifyProgress();
  // Users or roles have changed. Cancels the watchers whose user may no longer read their range,
  // or logged in with a password that has since been changed.
  void CheckPermissions();

 private:
  void Create(const etcdserverpb::WatchCreateRequest& request);
  absl::Status Authorize(etcd::KeyRange range);
  absl::StatusOr<store::Principal> IdentifyAgain() const;
  std::string Admit(Watcher& watcher);
  void Cancel(int64_t id, const std::string& reason);
  bool MayPromiseProgress() const;
  void OnPieceSent();
  void Respond(int64_t id, Revision revision, etcdserverpb::WatchResponse response = {});
  // What live watchers have been sent. The store is ahead of it during an apply, and stays so if
  // that fails.
  Revision revision() const;

  Hub& hub_;
  etcd::WatchSink& sink_;
  api::Caller caller_;
  // The caller by name, once that is known, because a watch outlives its token.
  api::Caller user_;
  // The hash of the password that gave the token. Unset for a caller who has no token.
  std::optional<std::string> password_;
  std::map<int64_t, Watcher> watchers_;
  size_t weight_ = 0;
  WatchersBehind behind_;
  int64_t next_id_ = 0;
  std::shared_ptr<LargeResponse> large_;
  // Encoded responses without events, which wait behind it.
  std::vector<std::string> held_;
  bool progress_wanted_ = false;
  std::list<Session*>::iterator list_position_;
};

}  // namespace quorate::watch
