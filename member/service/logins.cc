#include "member/service/logins.h"

#include "member/base/errors.h"
#include "member/replica/login.h"

namespace quorate::service {
namespace {

// Enough to keep the hashing busy while others wait for the log.
constexpr int kLoginsAtOnce = 8;
constexpr Duration kLoginTick = std::chrono::milliseconds(100);
constexpr uint64_t kLoginPatienceTicks = replica::kLoginPatience / kLoginTick;

// The entry after `key`, going round. `entries` is not empty.
auto NextInRing(auto& entries, const auto& key) {
  const auto next = entries.upper_bound(key);
  return next == entries.end() ? entries.begin() : next;
}

}  // namespace

// A call that says when it is over.
class Logins::Running final : public Call {
 public:
  Running(std::unique_ptr<Call> call, Task on_over)
      : call_(std::move(call)), on_over_(std::move(on_over)) {}
  ~Running() override { on_over_(); }

  absl::Status Decode(google::protobuf::Message& request) override {
    return call_->Decode(request);
  }
  void Succeed(google::protobuf::Message& response) override { call_->Succeed(response); }
  void Fail(const absl::Status& status) override { call_->Fail(status); }

 private:
  const std::unique_ptr<Call> call_;
  Task on_over_;
};

void Logins::Add(std::shared_ptr<net::Exchange> exchange, std::unique_ptr<Call> call, Start start) {
  const net::Remote& remote = exchange->remote();
  sources_[remote.ip].connections[&remote].push_back(
      {std::move(exchange), std::move(call), std::move(start), ticks_ + kLoginPatienceTicks});
  StartSome();
  TickLater();
}

void Logins::StartSome() {
  while (running_ < kLoginsAtOnce && !sources_.empty()) {
    Waiting next = TakeNext();
    if (next.exchange->closed()) continue;
    ++running_;
    next.start(
        std::make_unique<Running>(std::move(next.call), lifetime_.Guard([this] { OnFinished(); })));
  }
}

Logins::Waiting Logins::TakeNext() {
  const auto source = NextInRing(sources_, served_last_);
  auto& connections = source->second.connections;
  const auto connection = NextInRing(connections, source->second.served_last);
  served_last_ = source->first;
  source->second.served_last = connection->first;

  Waiting next = std::move(connection->second.front());
  connection->second.pop_front();
  if (connection->second.empty()) connections.erase(connection);
  if (connections.empty()) sources_.erase(source);
  return next;
}

// Later, because a call ends deep inside whatever served it.
void Logins::OnFinished() {
  executor_.Defer(lifetime_.Guard([this] {
    --running_;
    StartSome();
  }));
}

void Logins::TickLater() {
  if (sources_.empty() || std::exchange(tick_due_, true)) return;
  executor_.After(kLoginTick, lifetime_.Guard([this] {
    tick_due_ = false;
    ++ticks_;
    Expire();
    TickLater();
  }));
}

void Logins::Expire() {
  for (auto& [ip, source] : sources_) {
    for (auto& [remote, line] : source.connections) {
      for (; !line.empty() && line.front().expires_at_tick <= ticks_; line.pop_front()) {
        line.front().call->Fail(errors::TooManyRequests());
      }
    }
    std::erase_if(source.connections, [](const auto& entry) { return entry.second.empty(); });
  }
  std::erase_if(sources_, [](const auto& entry) { return entry.second.connections.empty(); });
}

}  // namespace quorate::service
