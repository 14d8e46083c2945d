// A fake clock, and a model of an etcd cluster, for the parts of the proxy that do no I/O.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "member/common/api/watch.pb.h"
#include "member/common/base/executor.h"
#include "member/proxy/upstream.h"
#include "member/proxy/watcher.h"
#include "tests/fakes/machines/seeded_random.h"

namespace quorate::proxy {

class FakeTime final : public Clock, public Executor {
 public:
  Instant Now() const override { return now_; }
  WallTime Wall() const override { return WallTime(now_.time_since_epoch()); }
  void Defer(Task task) override { After({}, std::move(task)); }
  void After(Duration delay, Task task) override { tasks_.emplace(now_ + delay, std::move(task)); }
  void Offload(WorkerQueue queue, Task work, Task done) override;
  void RunFor(Duration duration);

 private:
  Instant now_{std::chrono::hours(1)};
  std::multimap<Instant, Task> tasks_;
};

// A token lasts for a second. A watch is checked only when it is created, and a request for
// progress is dropped unless the watch is up to date. Each user has one role, of its own name.
class ModelCluster final : public Upstream {
 public:
  static constexpr char kPassword[] = "secret";

  ModelCluster(FakeTime& time, machines::SeededRandom& dice);

  std::unique_ptr<Stream> Open(std::string_view path, const Caller& caller, OnMessage on_message,
                               Done on_end) override;
  void Call(std::string_view path, const Caller& caller, const google::protobuf::Message& request,
            Reply<std::string_view> reply) override;

  // One revision, which puts each key or, if it is `deleted`, deletes it.
  void Write(const std::set<std::string>& keys, bool deleted = false, size_t value_bytes = 20);
  void Compact(Revision revision) { compacted_ = std::max(compacted_, revision); }
  // Breaks all calls. After `downtime`, a member that is `lag` revisions behind takes over.
  void KillMember(Duration downtime, Revision lag = 0);
  // With no data, as after a restore.
  void BecomeAnotherCluster();
  std::string LogIn(const std::string& user);
  // The user may read the keys from `first` on; with nothing, none.
  void Permit(const std::string& user, std::optional<std::string> first);
  // This invalidates the user's tokens.
  void ChangePassword(const std::string& user);
  bool MayRead(const std::string& user, const std::string& first_key) const;
  void SendPeriodicProgress();
  // Sends progress even if earlier events are unsent, as etcd did before 3.5.13.
  void SendEarlyProgress();

  Revision revision() const { return revision_; }
  Revision compacted() const { return compacted_; }
  const std::vector<mvccpb::Event>& history() const { return history_; }
  // The position in history of the first event at `revision` or later.
  size_t PositionOf(Revision revision) const;
  size_t watch_count() const;

  bool auth = false;
  // Like Quorate, it reports password versions, and a change to users ends the proxy's watches.
  bool quorate = false;
  bool accepts_password = true;
  // Nothing that needs a quorum is answered.
  bool leaderless = false;
  // Each response has its events in reverse order, which no real member does.
  bool reverses_events = false;
  std::set<int64_t> forbidden_leases;
  int renewals = 0;

 private:
  struct Pipe {
    bool is_watch = false;
    std::string token;
    OnMessage on_message;
    Done on_end;
    bool held = false;
    bool over = false;
    std::deque<std::string> requests;
    std::deque<std::string> responses;
    std::optional<absl::Status> end;
    std::optional<etcdserverpb::WatchCreateRequest> watch;
    Revision next = 0;
  };
  class Handle;

  etcdserverpb::ResponseHeader Header() const;
  absl::StatusOr<std::string> Identify(const std::string& token) const;
  absl::Status Authorize(const std::string& token, const std::string& first_key) const;
  absl::StatusOr<std::string> Serve(std::string_view path, const std::string& token,
                                    const std::string& bytes);
  absl::StatusOr<std::string> ServeAuth(std::string_view path, const std::string& token,
                                        const std::string& bytes);
  void CountAuthChange();
  void Pump();
  void Advance(Pipe& pipe);
  void OnWatchRequest(Pipe& pipe, const std::string& bytes);
  void OnRenewal(Pipe& pipe, const std::string& bytes);
  void SendEvents(Pipe& pipe);
  void Respond(Pipe& pipe, int64_t id, etcdserverpb::WatchResponse response = {});

  FakeTime& time_;
  machines::SeededRandom& dice_;
  uint64_t id_ = 1;
  std::vector<mvccpb::Event> history_;
  std::map<std::string, mvccpb::KeyValue> live_;
  Revision revision_ = 1;
  Revision applied_ = 1;
  Revision compacted_ = 0;
  std::map<std::string, std::pair<std::string, Instant>> tokens_;
  std::map<std::string, std::optional<std::string>> readable_from_;
  std::map<std::string, int> password_changes_;
  uint64_t auth_revision_ = 1;
  int deaths_ = 0;
  Instant down_until_;
  std::list<std::shared_ptr<Pipe>> pipes_;
};

// Whether a watch with this request is to get the event, whatever its revision.
bool Wants(const etcdserverpb::WatchCreateRequest& request, const mvccpb::Event& event);

}  // namespace quorate::proxy
