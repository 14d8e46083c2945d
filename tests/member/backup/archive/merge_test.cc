#include "tests/member/backup/archive/archived_cluster.h"

namespace quorate::archive {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Code = absl::StatusCode;

class MergeTest : public testing::Test, protected ArchivedCluster {
 protected:
  void SetUp() override {
    secret = std::string(32, 'k');
    Boot(1);
    ASSERT_TRUE(CatchesUp());
  }

  // One object every two seconds.
  void WriteFor(Duration duration) {
    for (const Instant end = world.now() + duration; world.now() < end; world.RunFor(900ms)) {
      Put(std::to_string(now_ms() % 7), std::to_string(now_ms()));
    }
  }

  size_t CountObjects() const { return bucket->Contents().size(); }

  void ExpectRevisionsRestorable() {
    ASSERT_TRUE(CatchesUp());
    for (int64_t revision = 2; revision < store().history().revision(); revision += 97) {
      EXPECT_EQ(Restore({.revision = revision}).value().keys, KeysAt(revision)) << revision;
    }
    ExpectRestorable();
    EXPECT_THAT(Faults(), IsEmpty());
  }
};

TEST_F(MergeTest, SteadyWritesLeaveAFewObjectsAnHourAndOverwriteNothing) {
  WriteFor(20min);
  const size_t before = CountObjects();
  WriteFor(270s * 4);
  // With the small objects and receipts that wait, which vary.
  EXPECT_LT(CountObjects(), 10 + 2 * kMaxMergedObjects + 5);
  EXPECT_LT(before, 5 + 2 * kMaxMergedObjects + 5);
  EXPECT_THAT(std::ranges::count_if(listing().changes, &ObjectInfo::merged), testing::AnyOf(8, 9));
  EXPECT_EQ(bucket->overwrites(), 0);
  ExpectRevisionsRestorable();
}

TEST_F(MergeTest, ABucketThatRefusesDeletionsGetsEveryChangeAndOneSnapshot) {
  bucket->SetFault([](MemoryBucket::Call call, const std::string&) {
    return call == MemoryBucket::Call::kDelete ? absl::PermissionDeniedError("it is locked")
                                               : absl::OkStatus();
  });
  WriteFor(10min);
  Restart();
  WriteFor(5min);
  ExpectRevisionsRestorable();
  EXPECT_THAT(shipper().Status().warnings(), ElementsAre(HasSubstr("it is locked")));
  EXPECT_THAT(shipper().Status().warning_kinds(),
              ElementsAre(admin::v1::BackupStatus::WARNING_DELETION_FAILS));
  EXPECT_THAT(listing().snapshots, SizeIs(1));
  EXPECT_EQ(bucket->overwrites(), 0);
  EXPECT_GT(CountObjects(), 800);
  EXPECT_LT(PlanRestore(*bucket, {}, {}, now())->path.changes.size(), kMaxMergedObjects);

  bucket->SetFault(nullptr);
  world.RunFor(10min);
  EXPECT_LT(CountObjects(), 2 * kMaxMergedObjects);
  EXPECT_THAT(shipper().Status().warnings(), IsEmpty());
}

TEST_F(MergeTest, ARestoreContinuesWhenListedObjectsAreMerged) {
  WriteFor(2min);
  const RestorePlan plan = PlanRestore(*bucket, {}, {}, now()).value();
  WriteFor(3min);
  ASSERT_FALSE(bucket->Contents().contains(plan.path.changes[0].key));
  engine::MemoryContent content;
  const auto engine = engine::MakeMemoryEngine(content);
  const absl::StatusOr<RestoredData> copy = Replay({bucket, secret}, plan, *engine, IgnoreProgress);
  ASSERT_OK(copy);
  EXPECT_TRUE(SamePoint(copy->point, plan.path.last().point));
  EXPECT_EQ(KeysIn(*engine), KeysAt(copy->point.revision()));

  bucket->Erase(listing().changes[0].key);
  EXPECT_THAT(Replay({bucket, secret}, plan, *engine, IgnoreProgress),
              Fails(Code::kDataLoss, "missing"));
}

TEST_F(MergeTest, ADamagedObjectIsNotMergedAndBringsANewSnapshot) {
  WriteFor(1min);
  const std::string damaged = listing().changes[5].key;
  bucket->Set(damaged, bucket->Contents().at(damaged) + "x");
  WriteFor(4min);
  EXPECT_THAT(listing().snapshots, SizeIs(2));
  EXPECT_THAT(Faults(), ElementsAre(HasSubstr(damaged)));
  ASSERT_TRUE(CatchesUp());
  ExpectRestorable();
}

}  // namespace
}  // namespace quorate::archive
