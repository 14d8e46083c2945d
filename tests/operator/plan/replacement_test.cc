#include "tests/operator/plan/fixture.h"
#include "tests/operator/plan/flaky_operator.h"

namespace quorate::plan {
namespace {

class Replacement : public Cluster3 {
 protected:
  void ExpectReplacedAtOnce(const std::string& reason) {
    world_.Run(15);
    EXPECT_THAT(world_.TakeChanges(),
                ElementsAre("AddLearner demo-4", "Remove demo-2", "Promote demo-4"));
    EXPECT_EQ(world_.Status().phase, "Healthy");
    EXPECT_EQ(LastOperation().kind, OperationKind::kReplaceMember);
    EXPECT_THAT(LastOperation().reason, HasSubstr(reason));
  }

  void ExpectNoChangeEver() {
    const State before = world_.state();
    world_.Run(3 * kUnreachableFor);
    EXPECT_THAT(world_.TakeChanges(), IsEmpty());
    EXPECT_EQ(world_.state(), before);
  }
};

TEST_F(Replacement, AMemberOnADeadNodeIsReplacedInTimeWhateverItsPodSays) {
  world_.SetPower("node2", false);
  world_.Run(kUnreachableFor - 2);
  ASSERT_TRUE(world_.kube.pods.at("demo-2").ready);
  EXPECT_FALSE(world_.state().operation);
  EXPECT_EQ(world_.Status().phase, "Degraded");
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberUnhealthy", "node2 is NotReady"));

  ExpectReplacedAtOnce("demo-2 unreachable for 5m; node node2 is NotReady");
  EXPECT_TRUE(world_.kube.pods.at("demo-2").terminating);

  world_.SetPower("node2", true);
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.kube.pvcs, Not(Contains(Key("demo-2"))));
  EXPECT_THAT(world_.kube.secrets, Not(Contains(Key("demo-2-tls"))));
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST_F(Replacement, ADeadVoterLeavesTheServiceAndThePdbBeforeKubernetesNotices) {
  world_.SetPower("node2", false);
  world_.hidden = {"demo-3"};
  world_.Run(2);
  EXPECT_EQ(world_.kube.pods.at("demo-2").role, Role::kNone);
  EXPECT_EQ(world_.kube.pods.at("demo-3").role, Role::kVoter);
  EXPECT_EQ(world_.kube.budget->min_available, 2);

  // Now the pod's own readiness tells the truth, and needs no operator to bring it back.
  world_.kube.pods.at("demo-2").ready = false;
  world_.Run(1);
  EXPECT_EQ(world_.kube.pods.at("demo-2").role, Role::kVoter);
}

TEST_F(Replacement, ABlankDiskIsProof) {
  world_.group.Format("demo-2");
  ExpectReplacedAtOnce("came back blank");
}

TEST_F(Replacement, ADamagedDiskIsProof) {
  world_.group.disks.at("demo-2").damaged = true;
  ExpectReplacedAtOnce("is damaged: a checksum is wrong");
}

TEST_F(Replacement, APvcThatIsGoneIsProofAndIsNotMadeAgain) {
  world_.kube.pods.erase("demo-2");
  world_.kube.pvcs.erase("demo-2");
  world_.Reconcile();
  EXPECT_THAT(world_.kube.pvcs, Not(Contains(Key("demo-2"))));
  world_.group.running.erase("demo-2");
  world_.Run(15);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
}

TEST_F(Replacement, AVolumeThatIsGoneIsProof) {
  world_.kube.pvcs.at("demo-2").volume_gone = true;
  ExpectReplacedAtOnce("the volume of demo-2 is gone");
}

TEST_F(Replacement, ADeletedNodeIsProofAMinuteAfterItsPodHasGone) {
  world_.kube.nodes.erase("node2");
  world_.lingering = {"demo-2"};
  world_.Run(100);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberUnhealthy", "node2 is missing"));
  world_.lingering.clear();
  world_.Run(59);
  EXPECT_FALSE(world_.state().operation);
  ExpectReplacedAtOnce("node node2, which was deleted");
  EXPECT_THAT(world_.state().missing_nodes, IsEmpty());
}

TEST_F(Replacement, NodesThatAreRegisteredAgainCostNothingEvenUnderARecoveryPolicy) {
  world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivor;
  const State before = world_.state();
  for (int round = 0; round < 3; ++round) {
    const ByName<Node> nodes = world_.kube.nodes;
    world_.kube.nodes.erase("node1");
    world_.kube.nodes.erase("node2");
    world_.Run(50);
    world_.kube.nodes = nodes;
    ASSERT_TRUE(world_.Settle());
  }
  EXPECT_EQ(world_.state(), before);
}

TEST_F(Replacement, ANodeThatOnlyTheCacheLacksIsNoProof) {
  world_.SetPower("node2", false);
  world_.kube.pods.erase("demo-2");
  FlakyOperator flaky(world_);
  flaky.stale_nodes = world_.kube.nodes;
  flaky.stale_nodes->erase("node2");
  for (int i = 0; i < kUnreachableFor - 10; ++i) {
    world_.Tick();
    flaky.Pass();
  }
  EXPECT_THAT(world_.state().missing_nodes, IsEmpty());
  EXPECT_EQ(world_.state().next_number, 4);
}

// Each volume that is made in this time is lost at once.
void RunLosingNewVolumes(World& world, int seconds) {
  const ByName<Pvc> old = world.kube.pvcs;
  for (int i = 0; i < seconds; ++i) {
    for (auto& [name, pvc] : world.kube.pvcs) pvc.volume_gone = !old.contains(name);
    world.Run(1);
  }
}

TEST_F(Replacement, NewMembersThatKeepFailingAreCreatedWithBackoff) {
  world_.group.Format("demo-2");
  RunLosingNewVolumes(world_, 120);
  EXPECT_EQ(world_.state().next_number, 9);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "BackingOff", "5 new members have failed"));
  EXPECT_THAT(world_.ConditionOf("Ready").message, HasSubstr("the volume of demo-8 is gone"));
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().backoff, Backoff());
}

TEST_F(Replacement, ARepairDoesNotWaitForTheBackoffOfAGrowth) {
  world_.spec().replicas = 5;
  RunLosingNewVolumes(world_, 100);
  ASSERT_EQ(world_.ConditionOf("Ready").reason, "BackingOff");
  world_.group.Format("demo-2");
  world_.Run(1);
  EXPECT_EQ(world_.state().operation->kind, OperationKind::kReplaceMember);
}

TEST(FailingSeedMembers, AreCreatedWithBackoffToo) {
  World world;
  world.spec().replicas = 1;
  RunLosingNewVolumes(world, 120);
  EXPECT_EQ(world.state().next_number, 6);
  EXPECT_TRUE(world.Settle());
}

TEST_F(Replacement, ANodeThatIsOutOfServiceIsProof) {
  world_.kube.nodes.at("node2") = {.out_of_service = true};
  ExpectReplacedAtOnce("node node2, which is out of service");
}

TEST_F(Replacement, APodThatDiedIsStartedAgainOnItsPvc) {
  const std::string pvc = world_.kube.pvcs.at("demo-2").uid;
  world_.kube.pods.erase("demo-2");
  world_.kube.pods.at("demo-3").finished = true;
  ExpectNoChangeEver();
  EXPECT_EQ(world_.Status().phase, "Healthy");
  EXPECT_EQ(world_.kube.pvcs.at("demo-2").uid, pvc);
}

TEST_F(Replacement, AMemberThatOnlyTheOperatorCannotReachIsNotLost) {
  world_.hidden = {"demo-2"};
  ExpectNoChangeEver();
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberUnhealthy", "port 2382"));
}

TEST_F(Replacement, AMemberThatOnlyTheLeaderCannotReachIsNotLost) {
  world_.group.cut_off = {"demo-2"};
  ExpectNoChangeEver();
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberUnhealthy", "port 2380"));
}

TEST_F(Replacement, AHiddenMajorityIsReportedAndLeftAlone) {
  world_.hidden = {"demo-1", "demo-2"};
  ExpectNoChangeEver();
  EXPECT_THAT(world_.ConditionOf("Available"), Is("Unknown", "LeaderUnreachable", "demo-1"));
  world_.hidden.clear();
  EXPECT_EQ(world_.Status().phase, "Healthy");
}

TEST_F(Replacement, WithoutQuorumNothingChangesAndTheClusterCarriesOnAfterwards) {
  world_.SetPower("node1", false);
  world_.SetPower("node2", false);
  ExpectNoChangeEver();
  EXPECT_EQ(world_.Status().phase, "QuorumLost");
  EXPECT_THAT(world_.ConditionOf("Available"), Is("False", "QuorumLost", "1 of 3 voters"));
  world_.SetPower("node1", true);
  world_.SetPower("node2", true);
  ExpectNoChangeEver();
  EXPECT_EQ(world_.Status().phase, "Healthy");
}

TEST_F(Replacement, ReachingNoMemberIsNotReportedAsLostQuorum) {
  world_.hidden = {"demo-1", "demo-2", "demo-3"};
  ExpectNoChangeEver();
  EXPECT_THAT(world_.ConditionOf("Available"), Is("Unknown", "LeaderUnreachable", "port 2382"));
}

TEST_F(Replacement, WithoutQuorumAFailedDiskIsTriedAgainAndNotWrittenOff) {
  const std::string first = world_.kube.pods.at("demo-2").uid;
  for (const char* name : {"demo-2", "demo-3"}) world_.group.disks.at(name).damaged = true;
  const int acts = world_.acts;
  world_.Run(100);
  EXPECT_NE(world_.kube.pods.at("demo-2").uid, first);
  EXPECT_LT(world_.acts - acts, 10);
  EXPECT_THAT(world_.ConditionOf("Available"), Is("False", "QuorumLost", "bring the missing"));
}

TEST_F(Replacement, AClusterWithAVoterDownIsNotRedundant) {
  world_.SetPower("node2", false);
  world_.Run(1);
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("False", "VotersDown", "2 of 3"));
}

TEST_F(Replacement, AMoveIsCancelledWhenItsCausePasses) {
  world_.FillAllNodes();
  world_.kube.nodes.at("node2").out_of_service = true;
  world_.Run(5);
  world_.kube.nodes.at("node2").out_of_service = false;
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(LastOperation().cancel_reason, HasSubstr("demo-2 no longer needs to move"));
}

TEST_F(Replacement, LearnersThatKeepFailingLeaveNoPvcsBehind) {
  for (int i = 4; i < 20; ++i) world_.group.cut_off.insert(fmt::format("demo-{}", i));
  world_.group.Format("demo-2");
  world_.Run(4 * kUnreachableFor);
  EXPECT_THAT(world_.kube.pvcs,
              ElementsAre(Key("demo-1"), Key("demo-2"), Key("demo-3"), Key("demo-7")));
  EXPECT_LE(world_.state().members.size(), 5);
}

TEST_F(Replacement, ItCanBeTurnedOff) {
  world_.spec().replace_members = false;
  world_.group.Format("demo-2");
  ExpectNoChangeEver();
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberLost", "memberReplacement.enabled"));
}

TEST_F(Replacement, TheOldMemberStaysWhileTheNewOneCannotStartAndMayReturn) {
  world_.FillAllNodes();
  world_.SetPower("node2", false);
  world_.Run(3 * kUnreachableFor);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberStarting", "cannot be scheduled"));
  EXPECT_EQ(world_.ConditionOf("Available").status, "True");

  world_.SetPower("node2", true);
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  EXPECT_EQ(LastOperation().cancel_reason, "demo-2 came back");
  EXPECT_EQ(world_.kube.pvcs.size(), 3);
}

TEST_F(Replacement, ASavedIntentToRemoveIsNotSentOnceTheMemberIsBack) {
  world_.SetPower("node2", false);
  ASSERT_TRUE(world_.RunUntil("remove demo-2"));
  world_.SetPower("node2", true);
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4", "Remove demo-4"));
}

TEST_F(Replacement, TheOldPvcIsKeptUntilTheClusterHasAllVoters) {
  world_.group.disks.at("demo-2").damaged = true;
  world_.refused = {"promote demo-4"};
  world_.Run(100);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4", "Remove demo-2"));
  EXPECT_FALSE(world_.kube.pvcs.at("demo-2").terminating);
}

TEST_F(Replacement, AMemberWhosePvcWasDeletedIsMovedWhileItStillRuns) {
  world_.kube.pvcs.at("demo-1").terminating = true;
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(),
              ElementsAre("MoveLeader", "AddLearner demo-4", "Promote demo-4", "Remove demo-1"));
  EXPECT_EQ(LastOperation().kind, OperationKind::kMoveMember);
}

TEST_F(Replacement, AMoveNeverMakesAnEighthVoter) {
  Scale(7);
  world_.TakeChanges();
  world_.kube.pvcs.at("demo-2").terminating = true;
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(),
              ElementsAre("AddLearner demo-8", "Remove demo-2", "Promote demo-8"));
}

TEST(ReplacementWithNoNodeToSpare, SharesTheNodeOfTheWipedSeedMember) {
  World world(/*nodes=*/3);
  world.spec().spread = Spread::kRequired;
  ASSERT_TRUE(world.Settle());
  world.group.Format("demo-1");
  ASSERT_TRUE(world.Settle());
  EXPECT_EQ(world.NodeOf("demo-4"), "node1");
}

// A replacement that is cancelled after its promotion leaves two voters in one slot.
TEST(ReplacementWithNoNodeToSpare, SharesTheNodeOfAMemberWhoseSlotAnotherHasToo) {
  World world(/*nodes=*/3);
  world.spec().spread = Spread::kRequired;
  ASSERT_TRUE(world.Settle());
  world.state().members.at(2).slot = world.kube.pvcs.at("demo-3").slot = 2;
  world.group.Format("demo-3");
  ASSERT_TRUE(world.Settle());
  EXPECT_EQ(world.NodeOf("demo-4"), "node3");
}

TEST(ReplacementWithNoNodeToSpare, AMemberThatHasMovedGivesUpItsNodeForTheGrowthThatFollows) {
  World world(/*nodes=*/3);
  world.spec().spread = Spread::kRequired;
  world.spec().replicas = 1;
  ASSERT_TRUE(world.Settle());
  world.full_nodes = {"node1"};
  world.spec().storage_class = "fast";
  ASSERT_TRUE(world.RunUntil("promote demo-2"));
  world.full_nodes.clear();
  world.spec().replicas = 3;
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.VoterNames(), ElementsAre("demo-2", "demo-3", "demo-4"));
}

TEST(ReplacementWithNoNodeToSpare, APendingNewMemberDoesNotTakeTheNodeOfAPodThatRestarts) {
  World world(/*nodes=*/3);
  world.spec().spread = Spread::kRequired;
  ASSERT_TRUE(world.Settle());
  world.spec().replicas = 5;
  world.Run(5);
  world.kube.pods.erase("demo-2");
  world.Run(5);
  EXPECT_EQ(world.kube.pods.at("demo-2").node, "node2");
  EXPECT_EQ(world.kube.pods.at("demo-4").node, "");
}

TEST(ReplacementWithNoNodeToSpare, APendingPodLearnsOfNodesThatWereReservedAfterItWasMade) {
  World world(/*nodes=*/2);
  world.spec().spread = Spread::kRequired;
  world.Run(20);
  world.kube.pods.erase("demo-2");
  world.Run(5);
  EXPECT_EQ(world.kube.pods.at("demo-3").node, "");
}

TEST(ReplacementWithNoNodeToSpare, OneThatCannotStartGivesWayToOneThatCan) {
  World world(/*nodes=*/5);
  world.spec().replicas = 5;
  world.spec().spread = Spread::kRequired;
  ASSERT_TRUE(world.Settle());
  world.kube.nodes.erase("node2");
  world.Run(70);
  world.group.Format("demo-3");
  world.Run(20);
  EXPECT_THAT(world.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-4", "demo-5", "demo-7"));
}

}  // namespace
}  // namespace quorate::plan
