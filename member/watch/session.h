#pragma once

#include <map>
#include <string>
#include <string_view>

#include "member/api/command.pb.h"
#include "member/api/watch.pb.h"
#include "member/watch/catch_up.h"
#include "member/watch/protocol.h"
#include "member/watch/watcher.h"

namespace quorate::watch {

class Hub;

// One Watch stream: its watchers, and what is said to its client.
//
// Each watcher gets every change of its range from its start revision on, once and in order, or
// is cancelled with the reason. Progress at a revision follows all events up to that revision.
class Session {
 public:
  // The hub and the outlet outlive it.
  Session(Hub& hub, api::Caller caller, Outlet& outlet);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // The caller is judged by this member's state as it is, so let that reach its token first.
  void Handle(const etcdserverpb::WatchRequest& request);
  void OnWritable();

  // The rest is for the hub.
  bool congested() const { return outlet_.congested(); }
  Backlog& backlog() { return backlog_; }
  std::map<int64_t, Watcher>& watchers() { return watchers_; }
  void SendEvents(Watcher& watcher, Revision revision, std::string_view events);
  void OnCompacted(Watcher& watcher);
  void OnCaughtUp();
  void NotifyProgress();
  // Cancels the watchers whose user may no longer read their range.
  void CheckPermissions();

 private:
  void Create(const etcdserverpb::WatchCreateRequest& request);
  absl::Status Authorize(store::KeyRange range);
  std::string Admit(Watcher& watcher);
  void Cancel(int64_t id, const std::string& reason);
  bool MayPromiseProgress() const;
  void Say(int64_t id, etcdserverpb::WatchResponse response = {});
  Revision revision() const;

  Hub& hub_;
  Outlet& outlet_;
  const api::Caller caller_;
  // The caller by name, once that is known, because a watch outlives its token.
  api::Caller user_;
  std::map<int64_t, Watcher> watchers_;
  size_t weight_ = 0;
  Backlog backlog_;
  int64_t next_id_ = 0;
  bool progress_wanted_ = false;
  std::list<Session*>::iterator place_;
};

}  // namespace quorate::watch
