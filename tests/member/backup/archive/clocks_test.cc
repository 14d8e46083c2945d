#include "tests/member/backup/archive/archived_cluster.h"

namespace quorate::archive {
namespace {

using Code = absl::StatusCode;

class ClocksTest : public testing::Test, protected ArchivedCluster {
 protected:
  void Begin() {
    world.RunFor(24h);
    Boot(1);
    ASSERT_TRUE(CatchesUp());
  }

  // Writes a key, and returns a true time at which that was the last write.
  uint64_t WriteAndWait(Duration wait = 10s) {
    Put(std::to_string(now_ms()));
    world.RunFor(wait / 2);
    const uint64_t time_ms = now_ms();
    revisions_[time_ms] = store().history().revision();
    world.RunFor(wait / 2);
    return time_ms;
  }

  void ExpectRight(uint64_t time_ms) {
    EXPECT_EQ(Restore({.time_ms = time_ms}).value().data.point.revision(), revisions_.at(time_ms));
  }
  void ExpectAmbiguous(uint64_t time_ms) {
    EXPECT_THAT(Restore({.time_ms = time_ms}), Fails(Code::kFailedPrecondition, "is ambiguous"));
  }

  std::map<uint64_t, int64_t> revisions_;
};

TEST_F(ClocksTest, AFastClockMakesOnlyTheTimesThatItTouchedAmbiguous) {
  Begin();
  const uint64_t before = WriteAndWait(5min);
  SetClockError(10min);
  const uint64_t during = WriteAndWait(1h);
  // So far, only the clock of the restore itself contradicts the fast clock.
  ExpectAmbiguous(during);
  SetClockError({});
  const uint64_t overlapped = WriteAndWait(10min);
  const uint64_t after = WriteAndWait(10min);
  ExpectRight(before);
  ExpectAmbiguous(during);
  ExpectAmbiguous(overlapped);
  ExpectRight(after);
  EXPECT_EQ(Restore({.revision = 3})->keys, KeysAt(3));
  ExpectRestorable();
}

TEST_F(ClocksTest, ASlowClockMakesOnlyTheTimesThatItTouchedAmbiguous) {
  Begin();
  const uint64_t before = WriteAndWait(1h);
  SetClockError(-10min);
  const uint64_t during = WriteAndWait(1h);
  SetClockError({});
  const uint64_t after = WriteAndWait(1min);
  ExpectRight(before);
  ExpectAmbiguous(during);
  ExpectRight(after);
}

TEST_F(ClocksTest, AnErrorOfSecondsMakesAllOfItsTimeAmbiguousAndNoMore) {
  Begin();
  for (const Duration error : {10s, -10s}) {
    WriteAndWait(1min);
    const uint64_t before = WriteAndWait(10min);
    // With writes on both sides of each step, or it would hide between two heartbeats.
    Put("a");
    SetClockError(error);
    const uint64_t during = WriteAndWait(10min);
    Put("b");
    SetClockError({});
    WriteAndWait(10min);
    const uint64_t after = WriteAndWait(1min);
    ExpectRight(before);
    ExpectAmbiguous(during);
    ExpectRight(after);
  }
}

TEST_F(ClocksTest, ACopiedArchiveIsJudgedByItsClockJumpsAlone) {
  bucket->clock = [] { return 0; };
  Begin();
  const uint64_t before = WriteAndWait(5min);
  SetClockError(10min);
  const uint64_t during = WriteAndWait(1h);
  SetClockError({});
  const uint64_t after = WriteAndWait(1h);
  ExpectRight(before);
  ExpectAmbiguous(during);
  ExpectRight(after);
}

TEST_F(ClocksTest, ALeaderWhoseClockIsAheadDeletesNothingRecent) {
  settings->schedule = *Schedule::Parse("@every 10m");
  settings->retention = 1h;
  Begin();
  WriteAndWait(40min);
  SetClockError(48h);
  WriteAndWait(15min);
  EXPECT_OK(Restore({.revision = 1}));
  WriteAndWait(1h);
  EXPECT_THAT(Restore({.revision = 1}), Fails(Code::kOutOfRange, "outside"));
}

TEST_F(ClocksTest, AClockThatWasAheadFromTheStartLeavesNoEarlierTimeCertain) {
  world.RunFor(24h);
  Boot(1);
  SetClockError(10min);
  const uint64_t during = WriteAndWait(1h);
  SetClockError({});
  const uint64_t after = WriteAndWait(1h);
  ExpectAmbiguous(during);
  ExpectRight(after);
}

TEST_F(ClocksTest, LeadersThatDifferByASecondCostOnlyThatMoment) {
  Begin();
  const uint64_t before = WriteAndWait();
  Put("a");
  SetClockError(-1s);
  Put("b");
  const uint64_t overlapped = now_ms() - 500;
  world.RunFor(5s);
  const uint64_t after = WriteAndWait();
  ExpectRight(before);
  ExpectAmbiguous(overlapped);
  ExpectRight(after);
}

TEST_F(ClocksTest, FormatOneShowsAFastClockAsTimesThatStandStill) {
  world.RunFor(24h);
  format = 1;
  Boot(1);
  ASSERT_TRUE(CatchesUp());
  const uint64_t before = WriteAndWait();
  WriteAndWait();
  SetClockError(1h);
  Put("fast");
  SetClockError({});
  const uint64_t during = WriteAndWait();
  WriteAndWait(2h);
  const uint64_t after = WriteAndWait();
  WriteAndWait();
  ExpectRight(before);
  ExpectAmbiguous(during);
  ExpectRight(after);
}

TEST_F(ClocksTest, ASnapshotUnderAWrongClockNeitherStopsTheScheduleNorExpiresOthers) {
  settings->schedule = *Schedule::Parse("@every 10m");
  settings->retention = 2h;
  Begin();
  SetClockError(-20h);
  world.RunFor(1min);
  SetClockError(1h);
  world.RunFor(1min);
  SetClockError({});
  const size_t before = listing().snapshots.size();
  world.RunFor(35min);
  EXPECT_GE(listing().snapshots.size(), before + 3);
  EXPECT_OK(Restore({.revision = 1}));
}

}  // namespace
}  // namespace quorate::archive
