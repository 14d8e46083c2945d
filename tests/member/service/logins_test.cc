#include "member/service/logins.h"

#include <gmock/gmock.h>

#include <deque>
#include <string>

#include "member/base/errors.h"

namespace quorate::service {
namespace {

class SilentExchange final : public net::Exchange {
 public:
  explicit SilentExchange(std::shared_ptr<const net::Remote> remote)
      : Exchange(std::move(remote), Instant::max()) {}

  bool is_http2() const override { return true; }
  void Consume(size_t /*count*/) override {}
  void Respond(int, net::Headers, std::string, net::Headers) override {}
  void Begin(int, net::Headers) override {}
  void Write(std::string /*bytes*/) override {}
  void End(net::Headers /*trailers*/) override { MarkClosed(); }
  bool congested() const override { return false; }
};

class NotedCall final : public Call {
 public:
  explicit NotedCall(std::vector<absl::Status>& failures) : failures_(failures) {}

  absl::Status Decode(google::protobuf::Message& /*request*/) override { return absl::OkStatus(); }
  void Succeed(google::protobuf::Message& /*response*/) override {}
  void Fail(const absl::Status& status) override { failures_.push_back(status); }

 private:
  std::vector<absl::Status>& failures_;
};

class LoginsTest : public testing::Test, private Executor {
 protected:
  static std::shared_ptr<net::Remote> Connect(const std::string& ip) {
    return std::make_shared<net::Remote>(net::Remote{.ip = ip});
  }

  std::shared_ptr<net::Exchange> LogIn(const std::shared_ptr<net::Remote>& remote, char name) {
    auto exchange = std::make_shared<SilentExchange>(remote);
    logins_.Add(exchange, std::make_unique<NotedCall>(failures_),
                [this, name](std::unique_ptr<Call> call) {
                  started_ += name;
                  running_.push_back(std::move(call));
                });
    return exchange;
  }

  // The names of all logins, in the order in which they started.
  std::string FinishAll() {
    while (!running_.empty()) {
      running_.pop_front();
      for (Task& task : std::exchange(deferred_, {})) task();
    }
    return started_;
  }

  // Returns how much time passes until no login waits any more.
  Duration RunTimers() {
    while (timer_ && passed_ < std::chrono::minutes(1)) std::exchange(timer_, nullptr)();
    return passed_;
  }

  std::vector<absl::Status> failures_;

 private:
  void Defer(Task task) override { deferred_.push_back(std::move(task)); }
  void After(Duration delay, Task task) override {
    passed_ += delay;
    timer_ = std::move(task);
  }
  void Offload(Lane /*lane*/, Task /*work*/, Task /*done*/) override {}

  std::vector<Task> deferred_;
  Task timer_;
  Duration passed_{};
  std::string started_;
  std::deque<std::unique_ptr<Call>> running_;
  Logins logins_{*this};
};

TEST_F(LoginsTest, ConnectionsTakeTurns) {
  const auto flood = Connect("10.0.0.1");
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 12; ++i) LogIn(flood, '.');
  for (int i = 0; i < 2; ++i) LogIn(user, 'u');
  EXPECT_THAT(FinishAll(), testing::AnyOf("........u.u...", ".........u.u.."));
}

TEST_F(LoginsTest, AddressesTakeTurnsHoweverManyConnectionsTheyHave) {
  for (int i = 0; i < 12; ++i) LogIn(Connect("10.0.0.1"), '.');
  for (int i = 0; i < 2; ++i) LogIn(Connect("10.0.0.2"), 'u');
  EXPECT_EQ(FinishAll(), "........u.u...");
}

TEST_F(LoginsTest, OneWhoseClientHasGoneCostsNoHash) {
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 8; ++i) LogIn(user, '.');
  LogIn(user, 'x')->End({});
  LogIn(user, 'u');
  EXPECT_EQ(FinishAll(), "........u");
}

TEST_F(LoginsTest, OneThatGetsNoTurnIsRefusedAfterThreeSeconds) {
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 8; ++i) LogIn(user, '.');
  LogIn(user, 'x');
  EXPECT_EQ(RunTimers(), std::chrono::seconds(3));
  EXPECT_THAT(failures_, testing::ElementsAre(errors::TooManyRequests()));
  EXPECT_EQ(FinishAll(), "........");
}

}  // namespace
}  // namespace quorate::service
