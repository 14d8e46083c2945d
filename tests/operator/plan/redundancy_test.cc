// World checks each step too: none lowers the failures survived, or destroys a voter's data.
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

class Redundancy : public Cluster3 {
 protected:
  void Cordon(std::initializer_list<const char*> nodes) {
    for (const char* node : nodes) world_.kube.nodes.at(node).drain = "is cordoned";
  }

  void RemoveSpareNodes() {
    world_.kube.nodes.erase("node4");
    world_.kube.nodes.erase("node5");
  }

  void DeletePvcs() {
    for (auto& [name, pvc] : world_.kube.pvcs) pvc.terminating = true;
  }

  void ExpectUnchangedFor(int seconds) {
    const std::set<std::string> voters = world_.VoterNames();
    world_.Run(seconds);
    EXPECT_THAT(world_.TakeChanges(), IsEmpty());
    for (const std::string& name : voters) EXPECT_TRUE(world_.group.running.contains(name)) << name;
  }

  void ExpectToSettleSurviving(int nodes, int zones) {
    ASSERT_TRUE(world_.Settle());
    EXPECT_EQ(world_.Survived(world_.VoterNames()), (Tolerance{nodes, zones}));
    EXPECT_EQ(world_.kube.pvcs.size(), world_.VoterNames().size());
  }
};

TEST_F(Redundancy, CordoningTwoOfThreeNodesMovesNobodyUntilOthersAppear) {
  RemoveSpareNodes();
  Cordon({"node1", "node2"});
  ExpectUnchangedFor(3 * kUnreachableFor);
  EXPECT_EQ(world_.state().next_number, 5);
  EXPECT_FALSE(world_.Evict("demo-1"));
  EXPECT_EQ(world_.ConditionOf("Redundant").status, "True");
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberStarting", "survives as many"));

  for (const char* name : {"new1", "new2"}) world_.kube.nodes[name] = {name, true};
  ExpectToSettleSurviving(1, 1);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-3", "demo-4", "demo-5"));
}

TEST_F(Redundancy, ASpareNodeInAnotherVotersZoneIsNotTaken) {
  world_.kube.nodes.at("node4").zone = world_.kube.nodes.at("node5").zone = "zone3";
  Cordon({"node2"});
  ExpectUnchangedFor(100);
  world_.kube.nodes.at("node5").zone = "zone2";
  ExpectToSettleSurviving(1, 1);
  EXPECT_EQ(world_.NodeOf("demo-4"), "node5");
}

TEST_F(Redundancy, InASingleZoneOnlyNodesCount) {
  for (auto& [name, node] : world_.kube.nodes) node.zone = "zone1";
  Cordon({"node1", "node2", "node4"});
  world_.Run(100);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
  EXPECT_EQ(world_.NodeOf("demo-4"), "node5");
}

TEST_F(Redundancy, FiveVotersThatSurviveTwoFailuresDoNotSettleForOne) {
  Scale(5);
  world_.TakeChanges();
  Cordon({"node2"});
  ExpectUnchangedFor(100);
}

TEST_F(Redundancy, NeitherANewClassNorARequestCrowdsTheVoters) {
  world_.full_nodes = {"node2", "node3", "node4", "node5"};
  Ask(RequestType::kReplaceMember, "demo-2");
  ExpectUnchangedFor(kUnreachableFor + 10);
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
  world_.spec().storage_class = "fast";
  ExpectUnchangedFor(100);
  world_.full_nodes = {"node4", "node5"};
  ExpectToSettleSurviving(1, 1);
}

TEST_F(Redundancy, ANewMemberWhoseVolumeIsBoundToACrowdedNodeGetsNoVote) {
  Cordon({"node2"});
  ASSERT_TRUE(world_.RunUntil("start pod demo-4"));
  world_.kube.pvcs.at("demo-4").local_node = "node3";
  ExpectToSettleSurviving(1, 1);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-5"));
}

TEST_F(Redundancy, GrowthPutsNoQuorumOnOneNode) {
  world_.full_nodes = {"node1", "node3", "node4", "node5"};
  world_.spec().replicas = 5;
  ExpectUnchangedFor(100);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "WouldLowerRedundancy", "fewer node"));
  world_.full_nodes.erase("node3");
  ExpectToSettleSurviving(1, 1);
}

TEST_F(Redundancy, AShrinkKeepsTheVotersApartEvenIfOneMustThenMove) {
  world_.kube.nodes.at("node4").zone = "zone2";
  world_.kube.nodes.at("node5").zone = "zone3";
  Scale(5);
  Cordon({"node1"});
  world_.Run(5);
  world_.spec().replicas = 3;
  world_.Run(30);
  EXPECT_THAT(world_.VoterNames(), AllOf(testing::SizeIs(3), Contains("demo-1")));
  EXPECT_EQ(world_.Survived(world_.VoterNames()), (Tolerance{1, 1}));
}

TEST_F(Redundancy, TheOldVoterStaysIfItsReplacementFailsAfterItsPromotion) {
  Ask(RequestType::kReplaceMember, "demo-2");
  ASSERT_TRUE(world_.RunUntil("remove demo-2"));
  world_.group.Format("demo-4");
  ExpectToSettleSurviving(1, 1);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-3"));
}

TEST_F(Redundancy, ARepairMayCrowdAndTheOldVolumeStaysUntilTheVotersAreApart) {
  RemoveSpareNodes();
  world_.SetPower("node2", false);
  world_.Run(kUnreachableFor + 30);
  ASSERT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
  world_.SetPower("node2", true);
  Cordon({"node2"});
  world_.Run(100);
  const auto kept =
      ElementsAre(AllOf(Field(&KeptPvc::name, "demo-2"), Field(&KeptPvc::reason, "redundancy")));
  EXPECT_THAT(world_.Status().kept_pvcs, kept);
  world_.kube.state.reset();
  world_.Run(100);
  EXPECT_THAT(world_.Status().kept_pvcs, kept);
  world_.kube.nodes.at("node2").drain.clear();
  ExpectToSettleSurviving(1, 1);
}

TEST(RedundancyWithNetworkVolumes, AnEvictionWaitsForASpareNodeThatTheVolumeReaches) {
  World world(/*nodes=*/3);
  world.local_volumes = false;
  ASSERT_TRUE(world.Settle());
  world.kube.nodes.at("node2").drain = "has the taint ToBeDeletedByClusterAutoscaler";
  world.Run(1);
  EXPECT_FALSE(world.Evict("demo-2"));
  EXPECT_THAT(world.ConditionOf("Ready"), Is("False", "NoSpareNode", "demo-2 is on node node2"));

  // Such a pod could crowd nobody: it would wait for a node in its zone.
  world.kube.pvcs.at("demo-2").zonal = true;
  world.Run(1);
  EXPECT_EQ(world.kube.budget->min_available, 2);

  world.kube.pvcs.at("demo-2").zonal = false;
  world.kube.nodes["node4"] = {"zone2", true};
  world.Run(1);
  EXPECT_TRUE(world.Evict("demo-2"));
}

TEST_F(Redundancy, TheConditionPromisesNothingOfZonesWhereThereAreTooFew) {
  world_.kube.zones = 3;
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("True", "VotersApart", "any one node or zone"));
  for (auto& [name, node] : world_.kube.nodes) node.zone = name == "node1" ? "zone1" : "zone2";
  world_.kube.zones = 2;
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("True", "VotersApart", "any one node; it needs"));
}

// The zones are {1, 2}, {3, 4} and {5}, and the voters are on nodes 1, 3 and 5.
class NetworkVolumes : public Redundancy {
 protected:
  void SetUp() override {
    world_.local_volumes = false;
    world_.kube.zones = 3;
    world_.kube.nodes.at("node2").zone = "zone1";
    world_.kube.nodes.at("node4").zone = "zone3";
    world_.full_nodes = {"node2", "node4"};
    Redundancy::SetUp();
    world_.full_nodes.clear();
    ASSERT_EQ(world_.kube.pods.at("demo-3").node, "node5");
  }
};

TEST_F(NetworkVolumes, ARestartWaitsForANodeThatKeepsTheVotersApart) {
  const auto pods = world_.PodUids();
  Cordon({"node1", "node2", "node3", "node4", "node5"});
  world_.spec().image = "quorate:2";
  world_.Run(100);
  EXPECT_EQ(world_.PodUids(), pods);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "NoSpareNode", "no other node can take"));

  world_.kube.nodes.at("node1").drain.clear();
  world_.Run(100);
  EXPECT_EQ(world_.PodUids(), pods);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "NoSpareNode", "survive fewer failures"));

  for (auto& [name, node] : world_.kube.nodes) node.drain.clear();
  ExpectToSettleSurviving(1, 1);
  EXPECT_THAT(LastSteps(), testing::SizeIs(3));
}

TEST_F(NetworkVolumes, ARequestedRestartMovesNoVoterIntoAnothersZone) {
  Cordon({"node5"});
  Ask(RequestType::kRestart);
  world_.Run(100);
  EXPECT_EQ(world_.kube.pods.at("demo-3").node, "node5");
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "NoSpareNode", "node5 is cordoned"));

  world_.kube.nodes["node6"] = {"zone5", true};
  ExpectToSettleSurviving(1, 1);
  EXPECT_EQ(LastRequest().outcome, Outcome::kSucceeded);
  EXPECT_EQ(world_.kube.pods.at("demo-3").node, "node6");
  EXPECT_THAT(world_.TakeChanges(), Not(Contains(HasSubstr("AddLearner"))));
}

TEST_F(NetworkVolumes, ARestartedVoterIsCrowdedRatherThanLeftWithoutANode) {
  world_.full_nodes = {"node5"};
  Ask(RequestType::kRestart);
  world_.Run(100);
  EXPECT_EQ(LastRequest().outcome, Outcome::kSucceeded);
  EXPECT_EQ(world_.Survived(world_.VoterNames()), (Tolerance{1, 0}));
}

TEST_F(NetworkVolumes, AClusterWakesWhereItCanAndSpreadsOutLater) {
  world_.spec().hibernated = true;
  world_.Run(30);
  Cordon({"node5"});
  world_.spec().hibernated = false;
  world_.Run(100);
  EXPECT_EQ(world_.ConditionOf("Available").status, "True");
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("False", "VotersTogether", "zone"));
  world_.kube.nodes.at("node5").drain.clear();
  ExpectToSettleSurviving(1, 1);
}

using TerminatingPvcs = Redundancy;

TEST_F(TerminatingPvcs, AShrinkKeepsSuchAVoterIfItAloneHoldsItsZone) {
  world_.kube.nodes.at("node4").zone = "zone2";
  world_.kube.nodes.at("node5").zone = "zone3";
  Scale(5);
  Cordon({"node1"});
  world_.kube.pvcs.at("demo-1").terminating = true;
  world_.Run(5);
  world_.spec().replicas = 3;
  world_.Run(60);
  EXPECT_THAT(world_.VoterNames(), AllOf(testing::SizeIs(3), Contains("demo-1")));
  EXPECT_EQ(world_.Survived(world_.VoterNames()), (Tolerance{1, 1}));
  world_.kube.nodes.at("node1").drain.clear();
  ExpectToSettleSurviving(1, 1);
  EXPECT_THAT(world_.VoterNames(), Not(Contains("demo-1")));
}

TEST_F(TerminatingPvcs, AShrinkLeavesAQuorumOnVolumesThatLast) {
  for (const char* node : {"node4", "node5"}) world_.kube.nodes.at(node).zone = "zone3";
  Scale(5);
  world_.FillAllNodes();
  for (const char* name : {"demo-1", "demo-2"}) world_.kube.pvcs.at(name).terminating = true;
  world_.spec().replicas = 3;
  world_.Run(60);
  EXPECT_THAT(world_.VoterNames(),
              AllOf(testing::SizeIs(3), Not(AllOf(Contains("demo-1"), Contains("demo-2")))));
}

TEST_F(TerminatingPvcs, HibernationWaitsUntilEveryMemberHasANewVolume) {
  DeletePvcs();
  world_.spec().hibernated = true;
  world_.Run(60);
  EXPECT_EQ(world_.Status().phase, "Hibernated");
  world_.spec().hibernated = false;
  ExpectToSettleSurviving(1, 1);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-4", "demo-5", "demo-6"));
}

TEST_F(TerminatingPvcs, NoPodStopsWhileNoLeaderIsInReachOrNoNodeHasRoom) {
  DeletePvcs();
  world_.spec().hibernated = true;
  world_.hidden = {"demo-1", "demo-2", "demo-3"};
  ExpectUnchangedFor(100);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "LeaderUnreachable", "hibernation waits"));
  world_.hidden.clear();
  world_.FillAllNodes();
  ExpectUnchangedFor(100);
}

TEST_F(TerminatingPvcs, AClusterThatHasBegunToHibernateWakesToMoveTheMember) {
  world_.spec().hibernated = true;
  ASSERT_TRUE(world_.RunUntil("delete pod demo-1"));
  world_.kube.pvcs.at("demo-1").terminating = true;
  world_.Run(60);
  EXPECT_EQ(world_.Status().phase, "Hibernated");
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-2", "demo-3", "demo-4"));
}

TEST_F(TerminatingPvcs, TheMembersAreMovedEvenIfTheStateWasDeletedWithThem) {
  DeletePvcs();
  world_.ReplaceState(std::nullopt);
  ExpectToSettleSurviving(1, 1);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-4", "demo-5", "demo-6"));
}

TEST_F(TerminatingPvcs, SuchAMemberIsNeitherRestartedNorEvicted) {
  world_.hidden = {"demo-3"};
  world_.kube.pvcs.at("demo-3").terminating = true;
  world_.spec().image = "quorate:2";
  ExpectUnchangedFor(100);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "ClaimTerminating", "demo-3"));
  EXPECT_FALSE(world_.Evict("demo-3"));
}

TEST_F(TerminatingPvcs, TheirMoveGoesBeforeADrainThatFindsNoRoom) {
  RemoveSpareNodes();
  Cordon({"node2"});
  world_.Run(10);
  world_.kube.pvcs.at("demo-3").terminating = true;
  world_.Run(30);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-5"));
  EXPECT_EQ(world_.NodeOf("demo-5"), "node3");
}

TEST_F(TerminatingPvcs, OnlyAQuorumOfThemIsWorthCrowdingFor) {
  world_.full_nodes = {"node2", "node3", "node4", "node5"};
  world_.kube.pvcs.at("demo-3").terminating = true;
  ExpectUnchangedFor(100);
  world_.kube.pvcs.at("demo-2").terminating = true;
  world_.Run(30);
  EXPECT_THAT(world_.VoterNames(), Not(Contains("demo-3")));
}

class AlarmThatNamesNobody : public Redundancy {
 protected:
  void Raise() { world_.group.corrupt = {MemberId{}}; }
};

TEST_F(AlarmThatNamesNobody, NoMemberIsAddedMovedOrRemoved) {
  const std::function<void()> causes[] = {
      [&] { Cordon({"node2"}); },
      [&] { world_.spec().storage_class = "fast"; },
      [&] { world_.spec().replicas = 5; },
      [&] { world_.spec().replicas = 1; },
      [&] { world_.kube.pvcs.at("demo-3").terminating = true; },
      [&] { world_.group.Format("demo-2"); },
      [&] { world_.spec().image = "quorate:2"; },
  };
  Raise();
  for (const auto& cause : causes) {
    cause();
    ExpectUnchangedFor(20);
    EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Corrupt", "hashkv"));
  }
  EXPECT_EQ(world_.state().next_number, 4);
}

TEST_F(AlarmThatNamesNobody, ACopyThatIsInProgressGetsNoVote) {
  Ask(RequestType::kReplaceMember, "demo-2");
  ASSERT_TRUE(world_.RunUntil("promote demo-4"));
  Raise();
  world_.Run(30);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4", "Remove demo-4"));
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
}

TEST_F(AlarmThatNamesNobody, TheWrongMembersAreRemovedAndOnlyTheRightOneIsCopied) {
  Raise();
  for (const char* wrong : {"demo-1", "demo-3"}) {
    Ask(RequestType::kReplaceMember, wrong);
    world_.Run(30);
    EXPECT_THAT(LastRequest().message, HasSubstr("once the alarm is disarmed"));
  }
  Ask(RequestType::kReplaceMember, "demo-2");
  world_.Run(30);
  EXPECT_EQ(LastRequest().outcome, Outcome::kRefused);
  EXPECT_THAT(world_.group.latest.entries, ElementsAre(Field(&ConfigMember::name, "demo-2")));

  world_.group.corrupt.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-2", "demo-4", "demo-5"));
  EXPECT_THAT(world_.Status().kept_pvcs,
              ElementsAre(Field(&KeptPvc::name, "demo-1"), Field(&KeptPvc::name, "demo-3")));
}

}  // namespace
}  // namespace quorate::plan
