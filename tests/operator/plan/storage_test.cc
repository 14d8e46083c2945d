#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

constexpr int64_t kGiB = int64_t{1} << 30;

class Storage : public Cluster3 {
 protected:
  MemberId IdOf(const std::string& name) { return world_.kube.pvcs.at(name).member_id; }

  void ExpectQuotas(int64_t bytes) {
    for (const std::string& name : world_.VoterNames())
      EXPECT_EQ(world_.group.quotas.at(name), bytes) << name;
  }
};

TEST_F(Storage, PvcsGrowInPlaceOneAtATimeAndTheQuotaOnlyAfterThem) {
  world_.expandable_classes = {"standard"};
  world_.volumes_grow = false;
  world_.spec().storage_size = "20Gi";
  world_.kube.pods.at("demo-2").terminating = true;
  world_.Run(100);
  EXPECT_EQ(world_.kube.pvcs.at("demo-1").requested, 20 * kGiB);
  EXPECT_EQ(world_.kube.pvcs.at("demo-2").requested, 10 * kGiB);
  ExpectQuotas(5 * kGiB);
  EXPECT_THAT(world_.ConditionOf("Ready"),
              Is("False", "VolumeGrowing", "demo-1 is growing to 20Gi"));

  world_.volumes_grow = true;
  ASSERT_TRUE(world_.Settle());
  ExpectQuotas(10 * kGiB);
  EXPECT_EQ(world_.Status().storage_bytes, 20 * kGiB);
  EXPECT_THAT(LastSteps(), ElementsAre("Restart demo-3", "Restart demo-2", "Restart demo-1"));
}

TEST_F(Storage, PvcsGrowWithoutAQuorum) {
  world_.expandable_classes = {"standard"};
  world_.hidden = {"demo-1", "demo-2", "demo-3"};
  world_.spec().storage_size = "20Gi";
  world_.Run(10);
  EXPECT_EQ(world_.Status().storage_bytes, 20 * kGiB);
}

TEST_F(Storage, MembersMoveIfTheirClassCannotGrowAndOldPvcsGoInBetween) {
  world_.spec().storage_size = "20Gi";
  ASSERT_TRUE(world_.RunUntil("write PVC demo-5"));
  EXPECT_TRUE(!world_.kube.pvcs.contains("demo-3") || world_.kube.pvcs.at("demo-3").terminating);
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(),
              ElementsAre("AddLearner demo-4", "Promote demo-4", "Remove demo-3",
                          "AddLearner demo-5", "Promote demo-5", "Remove demo-2", "MoveLeader",
                          "AddLearner demo-6", "Promote demo-6", "Remove demo-1"));
  ExpectQuotas(10 * kGiB);
}

TEST_F(Storage, AMemberMovesIfTheDriverGivesUp) {
  world_.expandable_classes = {"standard"};
  world_.volumes_grow = false;
  world_.spec().storage_size = "20Gi";
  world_.Run(5);
  world_.kube.pvcs.at("demo-1").growth_failed = true;
  world_.Run(20);
  EXPECT_EQ(LastOperation().reason, "the volume of demo-1 cannot grow to 20Gi in place");
}

TEST_F(Storage, ANewClassMovesEveryMemberAndAWrongOneNone) {
  world_.FillAllNodes();
  world_.spec().storage_class = "wrong";
  world_.Run(3 * kUnreachableFor);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  world_.spec().storage_class = "fast";
  world_.Run(1);
  world_.full_nodes.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.kube.pvcs,
              testing::Each(testing::Pair(testing::_, Field(&Pvc::storage_class, "fast"))));
}

TEST_F(Storage, AClassThatAWebhookRewritesCausesNoEndlessMoves) {
  world_.spec().storage_class = "fast";
  ASSERT_TRUE(world_.Settle());
  world_.TakeChanges();
  for (auto& [name, pvc] : world_.kube.pvcs) pvc.storage_class = "rewritten";
  world_.Run(100);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST_F(Storage, NoSpaceIsClearedOnceEveryMemberHasRoom) {
  for (const bool compacted : {true, false}) {
    world_.group.used_bytes = 5 * kGiB - 1000;
    world_.group.no_space = {IdOf("demo-1"), IdOf("demo-2")};
    const auto pods = world_.PodUids();
    world_.Run(100);
    EXPECT_EQ(world_.PodUids(), pods);
    EXPECT_EQ(world_.Status().phase, "Degraded");
    EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "NoSpace", "raise spec.storage.size"));
    if (compacted) {
      world_.group.used_bytes = kGiB;
    } else {
      world_.spec().storage_size = "20Gi";
      ASSERT_TRUE(world_.RunUntil("clear the NOSPACE alarm"));
      EXPECT_THAT(world_.VoterNames(), Not(Contains("demo-1")));
    }
    ASSERT_TRUE(world_.Settle());
    EXPECT_THAT(world_.group.no_space, IsEmpty());
  }
}

TEST_F(Storage, NoSpaceStaysWhileADiskIsFull) {
  world_.group.full_disk = "demo-2";
  world_.group.no_space = {IdOf("demo-2")};
  world_.Run(100);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "NoSpace", "the disk of demo-2"));
  world_.group.full_disk.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.group.no_space, IsEmpty());
}

TEST_F(Storage, ACorruptLeaderIsRemovedAndTheAlarmClearedBeforeAnyNewMemberStarts) {
  world_.FillAllNodes();
  world_.group.corrupt = {IdOf("demo-1")};
  world_.Run(5);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("MoveLeader", "Remove demo-1"));
  EXPECT_EQ(world_.ConditionOf("Available").status, "True");
  EXPECT_FALSE(world_.kube.pvcs.at("demo-1").terminating);
  world_.full_nodes.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-2", "demo-3", "demo-4"));
  EXPECT_EQ(LastOperation().reason, "demo-1 holds other data than the majority");
}

TEST_F(Storage, ACorruptVoterThatTheQuorumNeedsStaysAsAFollowerUntilItIsRelieved) {
  world_.SetPower("node2", false);
  world_.group.corrupt = {IdOf("demo-1")};
  world_.Run(20);
  EXPECT_THAT(world_.TakeChanges(),
              ElementsAre("MoveLeader", "AddLearner demo-4", "Promote demo-4", "Remove demo-1"));
  EXPECT_THAT(world_.group.corrupt, IsEmpty());
}

TEST_F(Storage, CorruptionIsLeftToAPersonWithoutAMajorityOrWithReplacementOff) {
  world_.group.corrupt = {MemberId{}};
  world_.Run(100);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Corrupt", "hashkv"));
  world_.spec().replace_members = false;
  world_.group.corrupt = {IdOf("demo-2")};
  world_.Run(100);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberLost", "demo-2 holds other data"));
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

}  // namespace
}  // namespace quorate::plan
