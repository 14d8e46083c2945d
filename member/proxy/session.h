#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "member/common/api/watch.pb.h"
#include "member/common/etcd/watch_protocol.h"
#include "member/proxy/identity.h"
#include "member/proxy/upstream.h"
#include "member/proxy/watcher.h"

namespace quorate::proxy {

class Hub;

// A session's stream to its client. It must not call the session back, or destroy it.
class Client : public etcd::WatchSink {
 public:
  // While input is held, the session must get no request.
  virtual void HoldInput(bool hold) = 0;
  virtual void Finish(const absl::Status& status) = 0;
};

// One client's Watch stream, with the same guarantees as on a member (watch::Session).
class Session {
 public:
  // The hub and the client must outlive the session.
  Session(Hub& hub, Caller caller, Client& client);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  void Handle(const etcdserverpb::WatchRequest& request);
  void OnWritable();

  // The rest is for the hub.
  const Caller& caller() const { return caller_; }
  // Empty if the proxy does not know whose the token is.
  const std::string& user() const { return login_.user; }
  // False if the user's password, which is now at `version`, has changed since the login.
  bool LoggedInWith(std::string_view version);
  const std::map<int64_t, std::unique_ptr<Watcher>>& watchers() const { return watchers_; }
  size_t behind_count() const { return behind_.size(); }

  // Sends the watcher the events that its upstream watch has, or marks the watcher as behind.
  void Serve(Watcher& watcher, Instant now);
  void OnProgress(Watcher& watcher, bool periodic);
  // These two destroy the watcher.
  void OnCompacted(Watcher& watcher, Revision revision);
  void Cancel(Watcher& watcher, const absl::Status& reason);
  // Ends the stream, because the cluster has been unreachable for too long.
  void GiveUp();
  // Schedules a call of OnWritable.
  void Wake();
  void Tick();

 private:
  using Header = etcdserverpb::ResponseHeader;

  // session_admission.cc
  void Create(const etcdserverpb::WatchCreateRequest& request);
  void CheckHistory(std::unique_ptr<Watcher> watcher, const Header& header);
  void Admit(std::unique_ptr<Watcher> watcher, const Header& header);
  void Reject(Revision start, const std::string& reason);
  void Recheck(Watcher& watcher);
  void OnRechecked(Watcher& watcher, const absl::Status& result, Instant asked_at);

  // session_progress.cc
  void RequestProgress();
  void SettleProgress();
  void RaiseBarrier();
  void LiftBarrier();

  // The revision up to which the watcher has been sent all events.
  static Revision Reached(const Watcher& watcher);
  void Respond(Header header, Revision revision, int64_t id, etcdserverpb::WatchResponse response);
  bool Step(Watcher& watcher, Instant now);
  void SetBehind(Watcher& watcher, bool behind);
  void Drop(Watcher& watcher);

  Hub& hub_;
  Client& client_;
  const Caller caller_;
  Login login_;
  const std::list<Session*>::iterator list_position_;
  std::map<int64_t, std::unique_ptr<Watcher>> watchers_;
  // The ids of watchers that were told of a compaction, each with the revision that it had reached.
  // An id stays in use until the client cancels it.
  std::map<int64_t, Revision> compacted_;
  size_t weight_ = 0;
  int64_t next_id_ = 0;
  // The watchers that are behind. They are served round-robin.
  std::list<Watcher*> behind_;
  bool token_expired_ = false;
  bool wake_due_ = false;

  // The time of the client's pending progress request, and whether another request has arrived
  // since.
  std::optional<Instant> progress_requested_at_;
  bool progress_requested_again_ = false;
  // A progress response applies to all watchers, and must not move any of them back. So while a
  // response is pending, no event after this revision is sent.
  std::optional<Revision> barrier_;
  Instant barrier_raised_at_;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::proxy
