#include "member/backup/archive/writing/prune.h"
#include "tests/member/backup/archive/related_clusters.h"

namespace quorate::archive {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Code = absl::StatusCode;

class TimelinesTest : public testing::Test, protected RelatedClusters, private Clock {
 protected:
  void Begin(int size = 1) {
    first_.Boot(size);
    ASSERT_TRUE(first_.CatchesUp());
    Ship(first_, "before");
  }

  void ExpectFork(const std::string& one, const std::string& other) {
    const absl::Status refusal = Restore().status();
    EXPECT_THAT(refusal, Fails(Code::kFailedPrecondition, "has a fork"));
    EXPECT_THAT(std::string(refusal.message()), AllOf(HasSubstr(one), HasSubstr(other)));
  }

  // The clusters run on while it waits.
  absl::StatusOr<uint64_t> PruneTimeline(const std::string& name) {
    return Prune(*bucket, name, *this, [this](uint64_t, uint64_t) {
      RunFor(40s);
      return absl::OkStatus();
    });
  }

  ArchivedCluster& first_ = production();

 private:
  Instant Now() const override { return first_.world.now(); }
  // It must not matter.
  WallTime Wall() const override { return first_.now() + 48h; }
};

TEST_F(TimelinesTest, ADrillIsAForkUntilItIsPrunedAndIsNeverRestoredAsProduction) {
  Begin();
  ArchivedCluster& drill = AddRestored(first_, {});
  Ship(drill, "junk");
  const std::string own = first_.timeline();
  const std::string drills = drill.timeline();
  EXPECT_THAT(PruneTimeline(drills), Fails(Code::kFailedPrecondition, "still writes"));
  drill.Kill();
  // Production has written nothing since, but it has been alive.
  ExpectFork(own, drills);

  Ship(first_, "order");
  RunFor(90s);
  EXPECT_THAT(first_.shipper().Status().warnings(), ElementsAre(HasSubstr(drills)));
  EXPECT_THAT(first_.shipper().Status().warning_kinds(),
              ElementsAre(admin::v1::BackupStatus::WARNING_FORK));
  EXPECT_THAT(*Restore(first_.Own()), ElementsAre("before", "order"));
  EXPECT_THAT(*Restore({.timeline = own}), ElementsAre("before", "order"));
  EXPECT_THAT(*Restore({.timeline = drills}), ElementsAre("before", "junk"));
  EXPECT_THAT(Restore({.timeline = drills}, {.revision = 3}), Fails(Code::kOutOfRange, "outside"));

  ASSERT_OK(PruneTimeline(drills));
  EXPECT_THAT(*bucket->Folders(), ElementsAre(own));
  EXPECT_THAT(*Restore(), ElementsAre("before", "order"));
  EXPECT_THAT(PruneTimeline(own), Fails(Code::kFailedPrecondition, "only backup"));
  RunFor(90s);
  EXPECT_THAT(first_.shipper().Status().warnings(), IsEmpty());
}

TEST_F(TimelinesTest, RestoresOfAClusterThatHadEndedMakeNoForkAndKeepEarlierWindows) {
  Begin();
  const int64_t good = Ship(first_, "good");
  const int64_t later = Ship(first_, "later");
  const uint64_t later_ms = first_.now_ms() - 4000;
  first_.Kill();
  ArchivedCluster& second = AddRestored(first_, {}, {.revision = good});
  Ship(second, "second");
  EXPECT_THAT(*Restore(), ElementsAre("before", "good", "second"));
  const TimelineSelector selector = second.Own();
  second.Kill();

  // That was the wrong moment.
  ArchivedCluster& third = AddRestored(first_, selector, {.revision = later});
  Ship(third, "third");
  EXPECT_THAT(*Restore(), ElementsAre("before", "good", "later", "third"));
  EXPECT_THAT(*Restore({}, {.time_ms = later_ms}), ElementsAre("before", "good", "later"));
  const admin::v1::BackupStatus status = third.shipper().Status();
  EXPECT_THAT(status.warnings(), IsEmpty());
  ASSERT_THAT(status.earlier(), SizeIs(2));
  EXPECT_EQ(status.earlier(1).windows(0).last().revision(), later);
}

TEST_F(TimelinesTest, AReadOnlyClusterMakesNoForkEvenIfItRestartsWhileItIsReplaced) {
  Begin();
  first_.Do("set_read_only: 'a restore'");
  ASSERT_TRUE(first_.CatchesUp());
  ArchivedCluster& second = AddRestored(first_, first_.Own());
  first_.Stop();
  first_.Restart();
  Ship(second, "second");
  EXPECT_THAT(*Restore(), ElementsAre("before", "second"));

  first_.Do("set_read_only: ''");
  RunFor(10s);
  ExpectFork(first_.timeline(), second.timeline());
}

TEST_F(TimelinesTest, ARestoredClusterThatNeverShippedFallsBackToThePointThatItCameFrom) {
  Begin();
  const int64_t good = Ship(first_, "good");
  Ship(first_, "mistake");
  first_.Kill();
  ArchivedCluster& second = AddRestored(first_, {}, {.revision = good});
  EXPECT_THAT(*Restore(second.Own()), ElementsAre("before", "good"));

  bucket->SetFault([](MemoryBucket::Call call, const std::string& key) {
    const bool refused = call == MemoryBucket::Call::kPut && !key.ends_with("/head");
    return refused ? absl::UnavailableError("down") : absl::OkStatus();
  });
  Ship(second, "unshipped");
  ASSERT_EQ(second.Own().ancestry.timeline(), second.timeline());
  EXPECT_THAT(*Restore(second.Own()), ElementsAre("before", "good"));
  EXPECT_THAT(*Restore(), ElementsAre("before", "good"));

  bucket->SetFault(nullptr);
  RunFor(10s);
  const TimelineSelector selector = second.Own();
  for (const auto& [key, bytes] : bucket->Contents()) {
    if (key.starts_with(second.timeline())) bucket->Erase(key);
  }
  EXPECT_THAT(Restore(selector), Fails(Code::kDataLoss, "which is missing"));
}

TEST_F(TimelinesTest, AnOlderCopyOfTheVolumesTakesATimelineOfItsOwn) {
  Begin(3);
  const ArchivedCluster::Volumes volumes = first_.CopyVolumes();
  const std::string own = first_.timeline();
  RunFor(10s);
  ArchivedCluster& copy = AddCopy(volumes);
  for (const char* key : {"junk 1", "junk 2", "junk 3"}) Ship(copy, key);
  Ship(first_, "order");
  EXPECT_EQ(first_.timeline(), own);
  ExpectFork(own, copy.timeline());
  first_.ExpectRestorable();
  copy.ExpectRestorable();
  EXPECT_THAT(first_.Faults(), IsEmpty());
}

TEST_F(TimelinesTest, WhatACopyAddsWhileProductionIsDownIsNotTakenForProductions) {
  Begin();
  const TimelineSelector selector = first_.Own();
  const std::string own = first_.timeline();
  const int64_t last = first_.Put("before");
  first_.Stop();
  ArchivedCluster& copy = AddCopy(first_.CopyVolumes());
  Ship(copy, "junk");
  ASSERT_EQ(copy.timeline(), own);
  copy.Kill();
  EXPECT_THAT(Restore(selector), Fails(Code::kFailedPrecondition, "a copy of its volumes"));
  EXPECT_THAT(Restore(selector, {.revision = last + 1}),
              Fails(Code::kFailedPrecondition, "a copy"));
  EXPECT_THAT(*Restore(selector, {.revision = 2}), ElementsAre("before"));

  first_.Restart();
  Ship(first_, "order");
  ExpectFork(own, first_.timeline());
  first_.ExpectRestorable();
  EXPECT_THAT(*Restore(first_.Own(), {.revision = 2}), ElementsAre("before"));
  EXPECT_EQ(first_.Own().ancestry.ancestors(0).end().revision(), last);
}

TEST_F(TimelinesTest, ProductionLeavesATimelineThatACopyWritesToAndIsFoundThere) {
  Begin();
  RunFor(20min);
  ASSERT_TRUE(first_.CatchesUp());
  const TimelineSelector stale = first_.Own();
  ArchivedCluster& copy = AddCopy(first_.CopyVolumes());
  Ship(copy, "junk");
  ASSERT_EQ(copy.timeline(), stale.ancestry.timeline());
  Ship(first_, "order");
  EXPECT_NE(copy.timeline(), first_.timeline());
  EXPECT_THAT(*Restore(stale), ElementsAre("before", "order"));
  EXPECT_THAT(first_.shipper().Status().warnings(), Contains(HasSubstr("has a fork")));
}

TEST_F(TimelinesTest, TwoWritersThatContinueOneObjectAtOnceAreReportedAndBothLeave) {
  Begin();
  ASSERT_TRUE(first_.CatchesUp());
  const std::string shared = first_.timeline();
  const ArchivedCluster::Volumes volumes = first_.CopyVolumes();
  const auto before = bucket->Contents();
  first_.Put("order");
  ASSERT_TRUE(first_.CatchesUp());
  // The uploads are still in progress while the copy checks the timeline and writes to it.
  auto late = bucket->Contents();
  std::erase_if(late, [&](const auto& stored) { return before.contains(stored.first); });
  for (const auto& [key, bytes] : late) bucket->Erase(key);
  ArchivedCluster& copy = AddCopy(volumes);
  copy.Put("junk");
  ASSERT_TRUE(copy.CatchesUp());
  for (const auto& [key, bytes] : late) bucket->Set(key, bytes);

  EXPECT_THAT(Restore({.timeline = shared}), Fails(Code::kDataLoss, "two clusters"));
  EXPECT_THAT(Restore({.timeline = shared}, {.revision = 3}), Fails(Code::kDataLoss, "two"));
  EXPECT_THAT(*Restore({.timeline = shared}, {.revision = 2}), ElementsAre("before"));
  EXPECT_THAT(first_.FaultsOf(shared), Contains(HasSubstr("two clusters")));
  RunFor(10s);
  EXPECT_NE(first_.timeline(), shared);
  EXPECT_NE(copy.timeline(), shared);
  EXPECT_THAT(*Restore({.timeline = first_.timeline()}, {.revision = 2}), ElementsAre("before"));
  EXPECT_THAT(*Restore({.timeline = copy.timeline()}, {.revision = 2}), ElementsAre("before"));
  first_.ExpectRestorable();
  copy.ExpectRestorable();
}

TEST_F(TimelinesTest, AnUpgradeBeginsATimelineThatSucceedsTheOldOne) {
  first_.format = 1;
  Begin(3);
  const std::string old = first_.timeline();
  EXPECT_EQ(ReadHead(*bucket, old)->format(), 1);
  for (const auto& machine : first_.world.machines()) {
    EXPECT_EQ(first_.timeline(), old);
    machine->Kill();
    machine->options().format = store::kFormat;
    first_.Start(*machine);
    first_.AwaitLeader();
    Ship(first_, machine->name());
  }
  EXPECT_EQ(ReadHead(*bucket, first_.timeline())->format(), 2);
  EXPECT_THAT(*Restore(), ElementsAre("before", "m1", "m2", "m3"));
  EXPECT_THAT(*Restore(first_.Own(), {.revision = 3}), ElementsAre("before", "m1"));
}

TEST_F(TimelinesTest, FormatOneShowsItsForksByTime) {
  first_.format = 1;
  Begin();
  const std::string own = first_.timeline();
  ArchivedCluster& drill = Add();
  drill.format = 1;
  drill.BootFrom(PlanRestore(*bucket, {}, {}, drill.now()).value(), first_);
  RunFor(10s);
  Ship(drill, "junk");
  // The object as a writer of format 1 left it.
  bucket->Set(HeadKey(drill.timeline()), fmt::format(R"({{"format": 1, "family": "{}"}})", own));
  EXPECT_THAT(*Restore(), ElementsAre("before", "junk"));
  EXPECT_THAT(*Restore({}, {.revision = 2}), ElementsAre("before"));
  Ship(first_, "order");
  ExpectFork(own, drill.timeline());
  EXPECT_THAT(*Restore({.timeline = own}), ElementsAre("before", "order"));
}

}  // namespace
}  // namespace quorate::archive
