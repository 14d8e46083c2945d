#include "member/common/rpc/login_queue.h"

#include <gmock/gmock.h>

#include <deque>
#include <string>

#include "member/common/base/errors.h"

namespace quorate::rpc {
namespace {

class SilentExchange final : public net::Exchange {
 public:
  SilentExchange(std::shared_ptr<const net::ConnectionInfo> remote, std::string_view timeout)
      : Exchange(std::move(remote), Instant::max()) {
    if (!timeout.empty()) AddHeader("grpc-timeout", timeout);
  }

  bool is_http2() const override { return true; }
  void Consume(size_t /*count*/) override {}
  void Respond(int, net::Headers, std::string, net::Headers) override {}
  void Begin(int, net::Headers) override {}
  void Write(std::string /*bytes*/) override {}
  void End(net::Headers /*trailers*/) override { MarkClosed(); }
  bool congested() const override { return false; }
};

class RecordingCall final : public Call {
 public:
  explicit RecordingCall(std::vector<absl::Status>& failures) : failures_(failures) {}

  absl::Status Decode(google::protobuf::Message& /*request*/) override { return absl::OkStatus(); }
  void SendResponse(google::protobuf::Message& /*response*/) override {}
  void SendEncoded(const google::protobuf::Message& /*type*/, Pieces /*response*/) override {}
  void SendError(const absl::Status& status) override { failures_.push_back(status); }

 private:
  std::vector<absl::Status>& failures_;
};

class LoginQueueTest : public testing::Test, private Executor {
 protected:
  static std::shared_ptr<net::ConnectionInfo> Connect(const std::string& ip) {
    return std::make_shared<net::ConnectionInfo>(net::ConnectionInfo{.ip = ip});
  }

  std::shared_ptr<net::Exchange> LogIn(const std::shared_ptr<net::ConnectionInfo>& remote,
                                       char name, std::string_view timeout = "") {
    auto exchange = std::make_shared<SilentExchange>(remote, timeout);
    login_queue_.Add(exchange, std::make_unique<RecordingCall>(failures_),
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
  Duration RunTimers(Duration limit = std::chrono::hours(1)) {
    while (timer_ && passed_ < limit) std::exchange(timer_, nullptr)();
    return passed_;
  }

  std::vector<absl::Status> failures_;

 private:
  void Defer(Task task) override { deferred_.push_back(std::move(task)); }
  void After(Duration delay, Task task) override {
    timer_ = [this, delay, task = std::move(task)]() mutable {
      passed_ += delay;
      task();
    };
  }
  void Offload(WorkerQueue /*queue*/, Task /*work*/, Task /*done*/) override {}

  std::vector<Task> deferred_;
  Task timer_;
  Duration passed_{};
  std::string started_;
  std::deque<std::unique_ptr<Call>> running_;
  LoginQueue login_queue_{*this};
};

TEST_F(LoginQueueTest, ConnectionsTakeTurns) {
  const auto flood = Connect("10.0.0.1");
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 12; ++i) LogIn(flood, '.');
  for (int i = 0; i < 2; ++i) LogIn(user, 'u');
  EXPECT_THAT(FinishAll(), testing::AnyOf("........u.u...", ".........u.u.."));
}

TEST_F(LoginQueueTest, AddressesTakeTurnsHoweverManyConnectionsTheyHave) {
  for (int i = 0; i < 12; ++i) LogIn(Connect("10.0.0.1"), '.');
  for (int i = 0; i < 2; ++i) LogIn(Connect("10.0.0.2"), 'u');
  EXPECT_EQ(FinishAll(), "........u.u...");
}

TEST_F(LoginQueueTest, ALoginWhoseClientHasLeftCostsNoHash) {
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 8; ++i) LogIn(user, '.');
  LogIn(user, 'x')->End({});
  LogIn(user, 'u');
  EXPECT_EQ(FinishAll(), "........u");
}

TEST_F(LoginQueueTest, ThreeHundredWaitTheirTurn) {
  for (int i = 0; i < 300; ++i) LogIn(Connect("10.0.0.1"), '.');
  RunTimers(std::chrono::minutes(1));
  EXPECT_EQ(FinishAll().size(), 300);
  EXPECT_THAT(failures_, testing::IsEmpty());
}

TEST_F(LoginQueueTest, ALoginWaitsUntilItsDeadlineAndFiveMinutesAtMost) {
  using namespace std::chrono_literals;
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 8; ++i) LogIn(user, '.');
  const std::pair<const char*, Duration> cases[] = {
      {"20S", 20s}, {"1500m", 1500ms}, {"2M", 2min}, {"99999999H", 5min}, {"", 5min}, {"S", 5min}};
  for (const auto& [timeout, wait] : cases) {
    const Duration before = RunTimers();
    LogIn(user, 'x', timeout);
    EXPECT_EQ(RunTimers() - before, wait) << timeout;
    EXPECT_THAT(std::exchange(failures_, {}), testing::ElementsAre(errors::TooManyRequests()));
  }
  EXPECT_EQ(FinishAll(), "........");
}

TEST_F(LoginQueueTest, ALoginThatCannotFinishInTimeIsSkipped) {
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 8; ++i) LogIn(user, '.');
  LogIn(user, 'x', "700m");
  LogIn(user, 'u', "5S");
  RunTimers(std::chrono::milliseconds(500));
  EXPECT_EQ(FinishAll(), "........u");
}

TEST_F(LoginQueueTest, AFullQueueRejectsFromTheBusiestConnection) {
  const auto flood = Connect("10.0.0.1");
  for (size_t i = 0; i < 8 + LoginQueue::kMaxWaiting; ++i) LogIn(flood, '.');
  EXPECT_THAT(failures_, testing::IsEmpty());
  LogIn(flood, 'x');
  LogIn(Connect("10.0.0.1"), 'u');
  LogIn(Connect("10.0.0.2"), 'u');
  EXPECT_THAT(failures_, testing::Contains(errors::TooManyRequests()).Times(3));
  const std::string order = FinishAll();
  EXPECT_EQ(std::ranges::count(order.substr(0, 12), 'u'), 2);
  EXPECT_EQ(order.find('x'), order.npos);
}

TEST_F(LoginQueueTest, LoginsWhoseClientsHaveLeftAreRemoved) {
  const auto user = Connect("10.0.0.1");
  for (int i = 0; i < 8; ++i) LogIn(user, '.');
  for (size_t i = 0; i < LoginQueue::kMaxWaiting; ++i) LogIn(user, 'x')->End({});
  EXPECT_EQ(RunTimers(), std::chrono::milliseconds(100));
  LogIn(user, 'u');
  EXPECT_EQ(FinishAll(), "........u");
}

}  // namespace
}  // namespace quorate::rpc
