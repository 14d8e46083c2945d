#include "member/common/rpc/login_queue.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/common/net/grpc.h"

namespace quorate::rpc {
namespace {

// Enough to keep the hashing thread busy while other logins wait for Raft.
constexpr int kMaxConcurrentLogins = 8;
constexpr Duration kLoginTick = std::chrono::milliseconds(100);
// A login that took longer hit a temporary problem, and does not predict the next login.
constexpr uint64_t kMaxTicksToServe = 10;

// Reads the header grpc-timeout. A proxy's call stays open after the proxy's own client has given
// up.
uint64_t TicksToWait(std::string_view timeout) {
  const Duration asked = net::ParseGrpcTimeout(timeout).value_or(LoginQueue::kMaxWait);
  return std::min<Duration>(asked, LoginQueue::kMaxWait) / kLoginTick;
}

// The entry after `key`, wrapping around. `entries` must not be empty.
auto NextInRing(auto& entries, const auto& key) {
  const auto next = entries.upper_bound(key);
  return next == entries.end() ? entries.begin() : next;
}

}  // namespace

// A call that reports when it ends.
class LoginQueue::Running final : public Call {
 public:
  Running(std::unique_ptr<Call> call, Task on_end)
      : call_(std::move(call)), on_end_(std::move(on_end)) {}
  ~Running() override { on_end_(); }

  absl::Status Decode(google::protobuf::Message& request) override {
    return call_->Decode(request);
  }
  void SendResponse(google::protobuf::Message& response) override { call_->Succeed(response); }
  void SendEncoded(const google::protobuf::Message& type, Pieces response) override {
    call_->SucceedEncoded(type, std::move(response));
  }
  void SendError(const absl::Status& status) override { call_->Fail(status); }

 private:
  const std::unique_ptr<Call> call_;
  Task on_end_;
};

void LoginQueue::Add(std::shared_ptr<net::Exchange> exchange, std::unique_ptr<Call> call,
                     Start start) {
  const net::ConnectionInfo& remote = exchange->remote();
  const uint64_t expires_at_tick = ticks_ + TicksToWait(exchange->header("grpc-timeout"));
  Source& source = sources_[remote.ip];
  source.connections[&remote].push_back(
      {std::move(exchange), std::move(call), std::move(start), expires_at_tick});
  ++source.waiting;
  ++waiting_;
  StartWaiting();
  if (waiting_ > kMaxWaiting) RejectNewestOfLongestQueue();
  TickLater();
}

void LoginQueue::StartWaiting() {
  while (running_ < kMaxConcurrentLogins && !sources_.empty()) {
    Waiting next = TakeNext();
    if (next.exchange->closed()) continue;
    // Under overload, no login would succeed if we hashed for callers that are about to time out.
    if (waiting_ > 0 && next.expires_at_tick <= ticks_ + ticks_to_serve_) {
      next.call->Fail(errors::TooManyRequests());
      continue;
    }
    ++running_;
    next.start(std::make_unique<Running>(
        std::move(next.call), lifetime_.Guard([this, started = ticks_] { OnFinished(started); })));
  }
}

void LoginQueue::OnRemoved(Sources::iterator source, const net::ConnectionInfo* connection) {
  auto& connections = source->second.connections;
  --source->second.waiting;
  --waiting_;
  if (connections.at(connection).empty()) connections.erase(connection);
  if (connections.empty()) sources_.erase(source);
}

LoginQueue::Waiting LoginQueue::TakeNext() {
  const auto source = NextInRing(sources_, served_last_);
  auto& connections = source->second.connections;
  const auto connection = NextInRing(connections, source->second.served_last);
  served_last_ = source->first;
  source->second.served_last = connection->first;

  Waiting next = std::move(connection->second.front());
  connection->second.pop_front();
  OnRemoved(source, connection->first);
  return next;
}

void LoginQueue::RejectNewestOfLongestQueue() {
  const auto source = std::ranges::max_element(
      sources_, {}, [](const auto& entry) { return entry.second.waiting; });
  auto& connections = source->second.connections;
  const auto connection = std::ranges::max_element(
      connections, {}, [](const auto& entry) { return entry.second.size(); });
  const Waiting last = std::move(connection->second.back());
  connection->second.pop_back();
  OnRemoved(source, connection->first);
  last.call->Fail(errors::TooManyRequests());
}

// The next login starts later, because a call ends deep inside its handler's call stack.
void LoginQueue::OnFinished(uint64_t started_at_tick) {
  ticks_to_serve_ = std::min(ticks_ - started_at_tick, kMaxTicksToServe);
  executor_.Defer(lifetime_.Guard([this] {
    --running_;
    StartWaiting();
  }));
}

void LoginQueue::TickLater() {
  if (sources_.empty() || std::exchange(tick_due_, true)) return;
  executor_.After(kLoginTick, lifetime_.Guard([this] {
    tick_due_ = false;
    ++ticks_;
    Expire();
    TickLater();
  }));
}

void LoginQueue::Expire() {
  for (auto& [ip, source] : sources_) {
    for (auto& [remote, queue] : source.connections) {
      const size_t removed = std::erase_if(queue, [this](const Waiting& login) {
        if (login.exchange->closed()) return true;
        if (login.expires_at_tick > ticks_) return false;
        login.call->Fail(errors::TooManyRequests());
        return true;
      });
      source.waiting -= removed;
      waiting_ -= removed;
    }
    std::erase_if(source.connections, [](const auto& entry) { return entry.second.empty(); });
  }
  std::erase_if(sources_, [](const auto& entry) { return entry.second.connections.empty(); });
}

}  // namespace quorate::rpc
