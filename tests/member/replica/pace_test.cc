// A member that takes a snapshot while writers never pause.
#include <gtest/gtest.h>

#include "member/base/errors.h"
#include "member/base/log.h"
#include "member/replica/replica.h"
#include "member/replica/requests.h"
#include "tests/simulated/machine.h"

namespace quorate::replica {
namespace {

class PaceTest : public testing::Test {
 protected:
  static constexpr uint64_t kHeldBytes = 4 << 20;

  void SetUp() override {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    for (const auto& each : world_.machines()) {
      each->Start();
      each->host().Bootstrap(simulated::World::kCluster, each->id(), voters).IgnoreError();
    }
    world_.RunFor(std::chrono::seconds(4));
    world_.machine(replica(1).core().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    world_.RunFor(std::chrono::seconds(1));
    machine(3).Kill();
    for (int i = 0; i < 40; ++i) Write(1, 1);
    world_.RunFor(std::chrono::seconds(2));
    machine(3).Start();
  }

  simulated::Machine& machine(uint64_t id) { return world_.machine(MemberId{id}); }
  Replica& replica(uint64_t id) { return *machine(id).replica(); }

  // It takes room in the log, and none in the state.
  void Write(uint64_t via, size_t bytes, Done done = [](auto) {}) {
    api::Command command;
    command.mutable_delete_range()->set_key(std::string(bytes, 'k'));
    replica::Write(replica(via), {}, std::move(command),
                   [done = std::move(done)](const auto& result) mutable { done(result.status()); });
  }

  // Each snapshot takes the member `snapshot_time`. One client of the leader and one of the other
  // follower write 640 KiB a second between them, if they are let.
  void WriteUntil(const std::function<bool()>& done, Duration snapshot_time, int seconds) {
    Instant stalled_until;
    for (int step = 0; step < 10 * seconds && !done(); ++step) {
      if (world_.now() >= stalled_until) {
        machine(3).Stall(Lane::kSnapshots, snapshot_time / 2);
        stalled_until = world_.now() + snapshot_time / 2;
      }
      for (const uint64_t via : {1, 2}) {
        if (std::exchange(writing_[via], true)) continue;
        Write(via, 32 << 10, [this, via](const absl::Status& status) {
          writing_[via] = false;
          written_ += status.ok() ? 1 : 0;
        });
      }
      world_.RunFor(std::chrono::milliseconds(100));
    }
  }

  bool CaughtUp() { return machine(3).serving(); }

  bool writing_[3] = {};
  int written_ = 0;
  simulated::World world_{1, {.snapshot_count = 10, .max_held_log_bytes = kHeldBytes}};
};

TEST_F(PaceTest, WritersAreSlowedUntilTheMemberHasCaughtUp) {
  WriteUntil([&] { return CaughtUp(); }, std::chrono::seconds(16), 30);
  ASSERT_TRUE(CaughtUp());
  WriteUntil([] { return false; }, {}, 1);
  written_ = 0;
  WriteUntil([] { return false; }, {}, 1);
  EXPECT_EQ(written_, 20);
}

TEST_F(PaceTest, ASlowerPaceFollowsIfThatWasNotEnough) {
  WriteUntil([&] { return CaughtUp(); }, std::chrono::seconds(60), 200);
  EXPECT_TRUE(CaughtUp());
}

TEST_F(PaceTest, ASmallWriteDoesNotQueueBehindLargeOnes) {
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
