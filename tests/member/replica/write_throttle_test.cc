// A member that takes a snapshot while writers never pause, with no room for the log on disk.
#include <gmock/gmock.h>

#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"
#include "tests/fakes/machines/machine.h"

namespace quorate::replica {
namespace {

class WriteThrottleTest : public testing::Test {
 protected:
  static constexpr uint64_t kHeldBytes = 4 << 20;

  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    for (const auto& each : world_.machines()) {
      each->Start();
      each->host().Bootstrap(machines::World::kCluster, each->id(), voters).IgnoreError();
    }
    world_.RunFor(std::chrono::seconds(4));
    world_.machine(replica(1).core().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    world_.RunFor(std::chrono::seconds(1));
    machine(3).Kill();
    for (int i = 0; i < 40; ++i) Write(1, 1);
    world_.RunFor(std::chrono::seconds(2));
    machine(3).Start();
  }

  machines::Machine& machine(uint64_t id) { return world_.machine(MemberId{id}); }
  Replica& replica(uint64_t id) { return *machine(id).replica(); }

  // It takes room in the log, and none in the state.
  void Write(uint64_t via, size_t bytes, Done done = [](auto) {}) {
    api::Command command;
    command.mutable_delete_range()->set_key(std::string(bytes, 'k'));
    requests::Write(
        replica(via), {}, std::move(command),
        [done = std::move(done)](const auto& result) mutable { done(result.status()); });
  }

  // One client of the leader and one of the other follower write 640 KiB a second between them, if
  // they are let.
  void WriteForATenthOfASecond() {
    for (const uint64_t via : {1, 2}) {
      if (std::exchange(writing_[via], true)) continue;
      Write(via, 32 << 10, [this, via](const absl::Status& status) {
        writing_[via] = false;
        written_ += status.ok() ? 1 : 0;
      });
    }
    world_.RunFor(std::chrono::milliseconds(100));
  }

  // Each snapshot takes the member `snapshot_time`.
  void WriteUntil(const std::function<bool()>& done, Duration snapshot_time, int seconds) {
    Instant stalled_until;
    for (int step = 0; step < 10 * seconds && !done(); ++step) {
      if (world_.now() >= stalled_until) {
        machine(3).Stall(WorkerQueue::kSnapshots, snapshot_time / 2);
        stalled_until = world_.now() + snapshot_time / 2;
      }
      WriteForATenthOfASecond();
    }
  }

  // Returns how many writes succeeded.
  int WriteFor(int seconds) {
    written_ = 0;
    for (int step = 0; step < 10 * seconds; ++step) {
      WriteForATenthOfASecond();
      EXPECT_LT(replica(1).core().log().bytes(), kHeldBytes + (128 << 10));
    }
    return written_;
  }

  bool CaughtUp() { return machine(3).serving(); }

  bool writing_[3] = {};
  int written_ = 0;
  machines::World world_{1,
                         {.quota_bytes = 256 << 10,
                          .snapshot_count = 10,
                          .log_segment_bytes = 64 << 10,
                          .max_held_log_bytes = kHeldBytes}};
};

TEST_F(WriteThrottleTest, WritersAreSlowedUntilTheMemberHasCaughtUp) {
  WriteUntil([&] { return CaughtUp(); }, std::chrono::seconds(16), 30);
  ASSERT_TRUE(CaughtUp());
  WriteFor(1);
  EXPECT_EQ(WriteFor(1), 20);
}

TEST_F(WriteThrottleTest, ALowerRateFollowsIfTheFirstWasTooHigh) {
  WriteUntil([&] { return CaughtUp(); }, std::chrono::seconds(60), 200);
  EXPECT_TRUE(CaughtUp());
}

TEST_F(WriteThrottleTest, TheLeaderGivesUpOnASnapshotThatStallsForever) {
  machine(3).Stall(WorkerQueue::kSnapshots, std::chrono::hours(1));
  WriteFor(5);
  EXPECT_NEAR(WriteFor(16), 64, 1);
  WriteFor(9);
  EXPECT_EQ(WriteFor(20), 400);
  EXPECT_FALSE(CaughtUp());
}

TEST_F(WriteThrottleTest, TheLeaderGivesUpAfterThreeSnapshots) {
  // The log overflows during each snapshot, and the next snapshot starts right after the install.
  const int seconds[] = {30, 105, 400, 3600};
  size_t attempt = 0;
  const store::Store* installed = nullptr;
  world_.observer = [&](machines::Machine&) {
    if (std::exchange(installed, &replica(3).store()) == &replica(3).store()) return;
    machine(3).Stall(WorkerQueue::kSnapshots, std::chrono::seconds(seconds[attempt++]));
  };
  for (size_t i = 0; const int writes_in_16_seconds : {64, 16, 4}) {
    WriteFor(5);
    EXPECT_NEAR(WriteFor(16), writes_in_16_seconds, 1);
    WriteFor(seconds[i++] - 21);
  }
  WriteFor(1);
  EXPECT_EQ(attempt, 4);
  EXPECT_EQ(WriteFor(16), 320);
  world_.observer = nullptr;
}

TEST_F(WriteThrottleTest, AMemberWhoseLogStallsSlowsNobody) {
  WriteUntil([&] { return CaughtUp(); }, {}, 5);
  ASSERT_TRUE(CaughtUp());
  machine(3).Stall(WorkerQueue::kLog, std::chrono::hours(1));
  EXPECT_EQ(WriteFor(20), 400);
}

TEST_F(WriteThrottleTest, TheLeadersOwnWritesAndForwardedOnesTakeTurns) {
  WriteUntil([] { return false; }, std::chrono::seconds(600), 5);
  std::vector<absl::Status> outcomes[3];
  for (int i = 0; i < 50; ++i) {
    for (const uint64_t via : {1, 2}) {
      Write(via, 32 << 10, [&, via](const absl::Status& end) { outcomes[via].push_back(end); });
    }
  }
  world_.RunFor(std::chrono::seconds(8));
  // The rate lets 28 through before the rest expire.
  for (const uint64_t via : {1, 2}) {
    ASSERT_EQ(outcomes[via].size(), 50);
    EXPECT_THAT(outcomes[via], testing::Contains(absl::OkStatus()).Times(testing::Ge(5))) << via;
  }
  EXPECT_EQ(outcomes[1].back(), errors::TooManyRequests());
  EXPECT_EQ(outcomes[2].back(), errors::TimedOut());
}

TEST_F(WriteThrottleTest, ASmallWriteDoesNotQueueBehindLargeOnes) {
  WriteUntil([] { return false; }, std::chrono::seconds(600), 5);
  std::vector<absl::Status> large;
  for (int i = 0; i < 100; ++i) {
    Write(1, 32 << 10, [&](const absl::Status& status) { large.push_back(status); });
  }
  std::optional<absl::Status> small;
  Write(2, 100, [&](const absl::Status& status) { small = status; });
  world_.RunFor(std::chrono::milliseconds(100));
  EXPECT_EQ(small, absl::OkStatus());
  world_.RunFor(std::chrono::seconds(8));
  ASSERT_EQ(large.size(), 100);
  EXPECT_EQ(large.front(), absl::OkStatus());
  EXPECT_EQ(large.back(), errors::TooManyRequests());
}

}  // namespace
}  // namespace quorate::replica
