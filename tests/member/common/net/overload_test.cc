// What a server does when its clients want more connections, memory or time than it has.
#include <thread>

#include "member/common/net/connection_limit.h"
#include "member/common/net/stall_meter.h"
#include "tests/member/common/net/server_fixture.h"

namespace quorate::net {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::FieldsAre;

constexpr size_t kMib = 1 << 20;

TEST(SplitFileLimit, LeavesAReserveAndStopsAt32768Clients) {
  EXPECT_THAT(SplitFileLimit(1024, 4096), FieldsAre(512, 512));
  EXPECT_THAT(SplitFileLimit(20000, 4096), FieldsAre(15904, 4096));
  EXPECT_THAT(SplitFileLimit(36863, 4096), FieldsAre(32767, 4096));
  EXPECT_THAT(SplitFileLimit(36865, 4096), FieldsAre(32768, 4096));
  EXPECT_THAT(SplitFileLimit(RLIM_INFINITY, 256), FieldsAre(32768, 256));
}

// The stalled bytes after each sweep, for a connection that has just begun to hold `waiting` bytes.
std::vector<size_t> Stalls(size_t waiting, std::initializer_list<uint64_t> moved,
                           bool excused = false) {
  StallMeter meter;
  std::vector<size_t> verdicts;
  for (const uint64_t bytes : moved) {
    meter.Measure(waiting, bytes, excused);
    verdicts.push_back(meter.stalled());
  }
  return verdicts;
}

TEST(StallMeter, NeedsTwoFullSlowSweepsInARow) {
  EXPECT_THAT(Stalls(kMib, {0, 0, 0, 0}), ElementsAre(0, 0, kMib, kMib));
  EXPECT_THAT(Stalls(kMib, {0, 0, kMib, 0, 0, kMib}), ElementsAre(0, 0, 0, 0, kMib, 0));
}

TEST(StallMeter, IgnoresAConnectionThatWillFinishInHalfAMinute) {
  EXPECT_EQ(Stalls(3200, {0, 100, 100}).back(), 0);
  EXPECT_EQ(Stalls(3200, {0, 99, 99}).back(), 3200);
}

TEST(StallMeter, IgnoresAConnectionThatTransfersAMebibytePerSweep) {
  EXPECT_EQ(Stalls(200 * kMib, {0, kMib, kMib}).back(), 0);
  EXPECT_EQ(Stalls(200 * kMib, {0, kMib - 1, kMib - 1}).back(), 200 * kMib);
}

TEST(StallMeter, IgnoresAConnectionThatTheServerHasPaused) {
  EXPECT_EQ(Stalls(kMib, {0, 0, 0}, /*excused=*/true).back(), 0);
}

class OverloadTest : public ServerFixture {
 protected:
  // Longer than the kernel's buffers.
  static constexpr size_t kLongResponseBytes = 32 * kMib;

  void Handle(const std::shared_ptr<Exchange>& exchange) override {
    if (exchange->path() == "/slow") {
      order_ += "request ";
      thread_.loop().Defer([this] { order_ += "other "; });
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    exchange->Respond(200, {}, "<done>", {});
  }

  static bool IsServed(RawClient& client) {
    client.Send("GET / HTTP/1.1\r\nHost: h\r\n\r\n");
    return client.ReadThrough(">").ends_with("<done>");
  }

  bool IsNewcomerServed() const {
    RawClient newcomer(port_);
    return IsServed(newcomer);
  }

  // Sends `sent` bytes of a body of `size`, and returns the request once they have arrived.
  std::shared_ptr<Exchange> Hold(const RawClient& client, size_t size, size_t sent) {
    client.Send(fmt::format("POST /hold HTTP/1.1\r\nHost: h\r\nContent-Length: {}\r\n\r\n{}", size,
                            std::string(sent, 'x')));
    EXPECT_TRUE(thread_.Await([&] { return held_ != nullptr && held_->input().size() == sent; }));
    return thread_.Run([&] { return std::exchange(held_, nullptr); });
  }

  // A silent connection is closed after ten sweeps.
  void AwaitSweeps() const { RawClient(port_).ReadToEnd(); }

  std::string order_;
};

TEST_F(OverloadTest, TheLongestIdleConnectionIsEvicted) {
  Start({.connections = 2});
  RawClient first(port_);
  RawClient second(port_);
  for (RawClient* client : {&first, &second, &first}) ASSERT_TRUE(IsServed(*client));
  EXPECT_TRUE(IsNewcomerServed());
  EXPECT_TRUE(IsServed(first));
  EXPECT_FALSE(IsServed(second));
}

TEST_F(OverloadTest, AConnectionIsNotIdleUntilItsResponseIsSent) {
  Start({.connections = 1});
  RawClient reader(port_);
  const std::shared_ptr<Exchange> request = Hold(reader, 0, 0);
  thread_.Run([&] {
    request->Begin(200, {});
    request->Write(std::string(kLongResponseBytes, 'x'));
    request->End({});
  });
  EXPECT_FALSE(IsNewcomerServed());
  thread_.Run([&] { server_->Drain(); });
  EXPECT_GT(reader.ReadToEnd().size(), kLongResponseBytes);
  thread_.Stop();
}

TEST_F(OverloadTest, AShortageClosesTheLargestStalledConnectionsAndNoOthers) {
  const auto buffers = std::make_shared<MemoryBudget>(16 * kMib);
  Start({.handshake_time = std::chrono::seconds(1), .buffers = buffers});
  RawClient clients[3] = {RawClient(port_), RawClient(port_), RawClient(port_)};
  for (RawClient& client : clients) ASSERT_TRUE(IsServed(client));
  const auto large = Hold(clients[0], 4 * kMib, 2 * kMib);
  const auto small = Hold(clients[1], 4 * kMib, kMib / 8);
  const auto waits_for_us = Hold(clients[2], 3 * kMib, 3 * kMib);
  const auto closed = [&] {
    return std::vector{large->closed(), small->closed(), waits_for_us->closed()};
  };

  AwaitSweeps();
  EXPECT_THAT(thread_.Run(closed), ElementsAre(false, false, false));
  EXPECT_TRUE(thread_.Await([&] {
    EXPECT_FALSE(buffers->HasRoomForResponse(buffers->limit()));
    return large->closed();
  }));
  EXPECT_THAT(thread_.Run(closed), ElementsAre(true, false, false));
  thread_.Stop();
}

TEST_F(OverloadTest, TheServerYieldsAfter20MillisecondsOfInput) {
  Start();
  RawClient client(port_);
  client.Send(
      "GET /slow HTTP/1.1\r\nHost: h\r\n\r\nGET /slow HTTP/1.1\r\nHost: h\r\nConnection: "
      "close\r\n\r\n");
  EXPECT_THAT(client.ReadToEnd(), EndsWith("<done>"));
  EXPECT_THAT(thread_.Run([&] { return order_; }), testing::StartsWith("request other request"));
}

}  // namespace
}  // namespace quorate::net
