#include "member/service/logins.h"

#include <gmock/gmock.h>

#include <deque>
#include <string>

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

// No time passes here, so nothing expires.
class LoginsTest : public testing::Test, private Executor {
 protected:
  static std::shared_ptr<net::Remote> Connect(const std::string& ip) {
    return std::make_shared<net::Remote>(net::Remote{.ip = ip});
  }

  std::shared_ptr<net::Exchange> LogIn(const std::shared_ptr<net::Remote>& remote, char name) {
    auto exchange = std::make_shared<SilentExchange>(remote);
    logins_.Add(exchange, nullptr, [this, name](std::unique_ptr<Call> call) {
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

 private:
  void Defer(Task task) override { deferred_.push_back(std::move(task)); }
  void After(Duration /*delay*/, Task /*task*/) override {}
  void Offload(Lane /*lane*/, Task /*work*/, Task /*done*/) override {}

  std::vector<Task> deferred_;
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

}  // namespace
}  // namespace quorate::service
