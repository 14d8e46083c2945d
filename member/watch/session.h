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

// One Watch stream: its watchers, and the responses to its client.
//
// Each watcher gets every change in its range from its start revision on, once and in order, or is
// cancelled with a reason. A header's revision is sent only after all events up to that revision.
class Session {
 public:
  // The hub and the sink must outlive the session.
  Session(Hub& hub, api::Caller caller, etcd::WatchSink& sink);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Permissions are checked against this member's current state, so first wait until that state
  // includes the caller's token.
  void Handle(const etcdserverpb::WatchRequest& request);
  // New watchers are authorised as `caller` from now on. This lets a signed token expire.
  void SetCaller(api::Caller caller) { caller_ = std::move(caller); }
  void OnWritable();

  // For naming whoever is behind.
  const api::Caller& user() const { return user_; }
  const std::string& client() const { return client_; }
  void set_client(std::string client) { client_ = std::move(client); }

  // The rest is for the hub.
  bool congested() const { return large_ != nullptr || sink_.congested(); }
  // A revision whose events are larger must go through SendLarge.
  size_t max_unsplit_bytes() const;
  WatchersBehind& behind() { return behind_; }
  std::map<int64_t, Watcher>& watchers() { return watchers_; }
  // `events` are the complete revisions from `first` to `last`.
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
  // The revision that live watchers have been sent. The store is ahead of it during an apply, and
  // stays ahead if the apply fails.
  Revision revision() const;

  Hub& hub_;
  etcd::WatchSink& sink_;
  api::Caller caller_;
  // The caller by user name, once that is known, because a watch outlives its token.
  api::Caller user_;
  std::string client_;
  // The hash of the password that the token was issued for. Unset for a caller without a token.
  std::optional<std::string> password_;
  std::map<int64_t, Watcher> watchers_;
  size_t weight_ = 0;
  WatchersBehind behind_;
  int64_t next_id_ = 0;
  std::shared_ptr<LargeResponse> large_;
  // Encoded responses without events, which wait until `large_` is done.
  std::vector<std::string> held_;
  bool progress_wanted_ = false;
  std::list<Session*>::iterator list_position_;
};

}  // namespace quorate::watch
