// Members that are fed from the log on disk, on a simulated cluster.
#include <gmock/gmock.h>

#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"
#include "tests/fakes/machines/machine.h"
#include "tests/fakes/machines/safety.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

class LogRetentionTest : public testing::Test {
 protected:
  static constexpr uint64_t kWriteBytes = 32 << 10;
  static constexpr uint64_t kSegmentBytes = 128 << 10;
  static constexpr uint64_t kTailBytes = 64 << 10;

  // Member 1 leads.
  void Boot(const std::function<void(Options&)>& configure = [](auto&) {}) {
    SetLogLevel(LogLevel::kOff);
    world_.observer = [this](machines::Machine& machine) { safety_.Observe(machine); };
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    for (const auto& each : world_.machines()) {
      configure(each->options());
      each->Start();
      ASSERT_OK(each->host().Bootstrap(machines::World::kCluster, each->id(), voters));
    }
    Run(4);
    world_.machine(replica(1).core().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    Run(1);
  }

  void TearDown() override { EXPECT_OK(safety_.status()); }

  void Run(int seconds) { world_.RunFor(std::chrono::seconds(seconds)); }
  machines::Machine& machine(uint64_t id) { return world_.machine(MemberId{id}); }
  Replica& replica(uint64_t id) { return *machine(id).replica(); }
  uint64_t Kept(uint64_t id) { return replica(id).space().kept_log_bytes; }
  uint64_t Snapshots(uint64_t id) {
    uint64_t count = 0;
    for (const auto& [from, stats] : replica(id).stats().snapshots_from) count += stats.successes;
    return count;
  }

  // One write every 20 ms, and each must succeed in that time. All take room in the log, but only
  // puts take any in the store.
  void Write(int count, bool put = true, uint64_t bytes = kWriteBytes) {
    for (int i = 0; i < count; ++i) {
      api::Command command;
      if (put) {
        command.mutable_put()->set_key(fmt::format("k{}", ++keys_));
        command.mutable_put()->set_value(std::string(bytes, 'v'));
      } else {
        command.mutable_delete_range()->set_key(std::string(bytes, 'd'));
      }
      const auto outcome = std::make_shared<absl::Status>(absl::UnknownError("too slow"));
      requests::Write(replica(1), {}, std::move(command),
                      [outcome](const auto& result) { *outcome = result.status(); });
      world_.RunFor(std::chrono::milliseconds(20));
      ASSERT_OK(*outcome) << i;
    }
  }

  // Member 3 misses 100 writes, which are about half of the store.
  void LetThreeFallBehind() {
    Write(100);
    Run(1);
    machine(3).LosePower();
    Write(100);
    Run(2);
  }

  void ExpectCaughtUp(uint64_t snapshots) {
    Run(5);
    ASSERT_TRUE(machine(3).serving());
    EXPECT_EQ(replica(3).store().history().revision(), keys_ + 1);
    EXPECT_EQ(Snapshots(3), snapshots);
    for (const auto& each : world_.machines()) {
      if (!each->on()) continue;
      EXPECT_THAT(each->disk().List("/data/wal").value(),
                  testing::Each(testing::Not(testing::EndsWith(".kept"))));
    }
  }

  int keys_ = 0;
  machines::Safety safety_;
  machines::World world_{1,
                         {.log_segment_bytes = kSegmentBytes,
                          .max_held_log_bytes = 1 << 20,
                          .log_tail_bytes = kTailBytes}};
};

TEST_F(LogRetentionTest, AMemberThatReturnsIsFedFromTheDiskWhichIsThenFreed) {
  Boot();
  LetThreeFallBehind();
  EXPECT_LE(replica(1).core().log().bytes(), 2 * kTailBytes);
  EXPECT_NEAR(Kept(1), 100 * kWriteBytes, 4 * kSegmentBytes);
  machine(3).Start();
  ExpectCaughtUp(/*snapshots=*/0);
  EXPECT_GT(replica(1).stats().log_entries_read, 90);
}

TEST_F(LogRetentionTest, TheLogOutlastsRestartsAndAChangeOfLeader) {
  Boot();
  LetThreeFallBehind();
  for (const uint64_t id : {1, 2}) machine(id).LosePower();
  for (const uint64_t id : {1, 2}) machine(id).Start();
  EXPECT_LT(replica(2).core().log().bytes(), 6 * kSegmentBytes);
  Run(5);
  machine(1).Kill();
  machine(3).Start();
  Run(10);
  EXPECT_GT(replica(2).stats().log_entries_read, 90);
  machine(1).Start();
  ExpectCaughtUp(/*snapshots=*/0);
}

TEST_F(LogRetentionTest, NothingIsKeptOnceASnapshotIsCheaper) {
  Boot();
  Write(50);
  machine(3).Kill();
  Write(40, /*put=*/false);
  EXPECT_GT(Kept(1), 0);
  Write(400, /*put=*/false);
  EXPECT_EQ(Kept(1) + Kept(2), 0);
  machine(3).Start();
  ExpectCaughtUp(/*snapshots=*/1);
}

TEST_F(LogRetentionTest, WritersKeepTheirPaceDuringALongSnapshotAndNoSecondIsNeeded) {
  Boot([](Options& options) { options.snapshot_count = 10; });
  machine(3).Kill();
  Write(20);
  machine(3).Start();
  machine(3).Stall(WorkerQueue::kSnapshots, std::chrono::seconds(6));
  Write(280, /*put=*/false);
  EXPECT_LE(replica(1).core().log().bytes(), 3 * kTailBytes);
  EXPECT_GT(Kept(1), 200 * kWriteBytes);
  Write(100);
  ExpectCaughtUp(/*snapshots=*/1);
  EXPECT_GT(replica(1).stats().log_entries_read, 200);
}

TEST_F(LogRetentionTest, TheQuotaLimitsWhatIsKept) {
  Boot([](Options& options) { options.quota_bytes = 2 << 20; });
  machine(3).Stall(WorkerQueue::kLog, std::chrono::hours(1));
  Write(50, /*put=*/false);
  EXPECT_GT(Kept(1), 1 << 20);
  Write(50, /*put=*/false);
  EXPECT_LE(Kept(1), 2 << 20);
}

TEST_F(LogRetentionTest, ADiskThatFillsReleasesTheLogAndRaisesNoAlarm) {
  Boot();
  LetThreeFallBehind();
  machine(1).disk().Fill();
  Run(2);
  EXPECT_EQ(Kept(1), 0);
  EXPECT_FALSE(replica(1).store().alarms().Has(etcdserverpb::NOSPACE));
  Write(1);
  machine(3).Start();
  ExpectCaughtUp(/*snapshots=*/1);
}

TEST_F(LogRetentionTest, ATrimDuringAReadLeadsToASnapshot) {
  Boot();
  LetThreeFallBehind();
  machine(1).Stall(WorkerQueue::kSnapshots, std::chrono::seconds(3));
  machine(3).Start();
  Run(1);
  machine(1).disk().Fill(/*leaving=*/100 << 20);
  Run(2);
  ExpectCaughtUp(/*snapshots=*/1);
  EXPECT_EQ(replica(1).stats().log_entries_read, 0);
}

TEST_F(LogRetentionTest, DamageThatAReadMeetsStopsTheLeader) {
  Boot();
  LetThreeFallBehind();
  const std::string path = "/data/wal/" + machine(1).disk().List("/data/wal")->at(5);
  ASSERT_THAT(path, testing::EndsWith(".kept"));
  machine(1).disk().Overwrite(path, machine(1).disk().Read(path)->replace(900, 1, "?"));
  machine(3).Start();
  Run(10);
  EXPECT_EQ(machine(1).host().state(), host::Host::State::kDamaged);
  EXPECT_THAT(machine(1).host().reason(), testing::HasSubstr(path));
  ASSERT_TRUE(machine(3).serving());
  EXPECT_EQ(Snapshots(3), 0);
}

TEST_F(LogRetentionTest, ReadsStayNearWhatTheMemberHasApplied) {
  Boot();
  LetThreeFallBehind();
  machine(3).Start();
  machine(3).HoldUpEngine(std::chrono::seconds(2));
  Run(1);
  EXPECT_THAT(replica(1).stats().log_entries_read, testing::AllOf(testing::Gt(0), testing::Lt(16)));
  ExpectCaughtUp(/*snapshots=*/0);
}

TEST_F(LogRetentionTest, AFollowerThatCannotApplyTakesNoMoreThanAWindow) {
  Boot();
  machine(3).HoldUpEngine(std::chrono::seconds(2));
  Write(64, /*put=*/true, /*bytes=*/256 << 10);
  EXPECT_THAT(replica(3).core().log().bytes(),
              testing::AllOf(testing::Gt(8 << 20), testing::Lt(10 << 20)));
  ExpectCaughtUp(/*snapshots=*/0);
}

}  // namespace
}  // namespace quorate::replica
