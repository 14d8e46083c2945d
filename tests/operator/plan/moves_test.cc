#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

constexpr char kCordoned[] = "is cordoned";

using Drain = Cluster3;

TEST_F(Drain, AMemberOnALocalVolumeIsMovedAndItsEvictionHeldUntilThen) {
  world_.kube.nodes.at("node1").drain = kCordoned;
  for (const char* step : {"write PVC demo-4", "move leadership to demo-3", "promote demo-4"}) {
    ASSERT_TRUE(world_.RunUntil(step)) << step;
    EXPECT_FALSE(world_.Evict("demo-1")) << step;
  }
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(LastOperation().reason, "demo-1 is on node node1, which is cordoned");
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-2", "demo-3", "demo-4"));
  EXPECT_TRUE(world_.Evict("demo-2"));
}

TEST_F(Drain, AnEvictionThatCameFirstCostsNothing) {
  for (const char* drain : {kCordoned, "has the taint karpenter.sh/disrupted"}) {
    const std::string member = *world_.VoterNames().begin();
    world_.kube.nodes.at(world_.NodeOf(member)).drain = drain;
    ASSERT_TRUE(world_.Evict(member));
    world_.Run(20);
    EXPECT_THAT(world_.VoterNames(), Not(Contains(member)));
    EXPECT_EQ(world_.Status().phase, "Healthy");
  }
}

TEST_F(Drain, CordoningEveryNodeLosesNothingEvenIfPodsDie) {
  for (auto& [name, node] : world_.kube.nodes) node.drain = kCordoned;
  world_.Run(1);
  for (const std::string& name : world_.VoterNames()) EXPECT_FALSE(world_.Evict(name));
  world_.kube.pods.erase("demo-1");
  world_.kube.pods.erase("demo-2");
  world_.Run(3 * kUnreachableFor);
  EXPECT_EQ(world_.Status().ready_replicas, 3);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "MemberStarting", "cannot be scheduled"));

  for (auto& [name, node] : world_.kube.nodes) node.drain.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST_F(Drain, APoolIsLeftOneMemberAtATimeAndANewMemberDoesNotSettleInIt) {
  world_.kube.nodes.at("node3").drain = kCordoned;
  ASSERT_TRUE(world_.RunUntil("add learner demo-4"));
  for (auto& [name, node] : world_.kube.nodes) node.drain = kCordoned;
  for (const char* name : {"new1", "new2", "new3"}) world_.kube.nodes[name] = {name, true};
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), Not(Contains("Promote demo-4")));
  for (const std::string& name : world_.VoterNames())
    EXPECT_THAT(world_.NodeOf(name), HasSubstr("new"));
}

TEST_F(Drain, WithReplacementOffAMemberIsEvictedAndWaitsForItsNode) {
  world_.spec().replace_members = false;
  world_.kube.nodes.at("node2").drain = kCordoned;
  world_.Run(10);
  ASSERT_TRUE(world_.Evict("demo-2"));
  world_.Run(100);
  EXPECT_EQ(world_.kube.pods.at("demo-2").node, "");
  world_.kube.nodes.at("node2").drain.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST_F(Drain, AMoveAmongSevenVotersGivesWayToRepairsWhenTheQuorumNeedsItsMember) {
  for (const char* name : {"node6", "node7", "node8"}) world_.kube.nodes[name] = {name, true};
  Scale(7);
  world_.kube.nodes.at(world_.NodeOf("demo-2")).drain = kCordoned;
  ASSERT_TRUE(world_.RunUntil("remove demo-2"));
  for (const char* name : {"demo-3", "demo-4", "demo-5"}) world_.group.Format(name);
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), Not(Contains("demo-2")));
}

TEST(DrainWithNetworkVolumes, AMemberRestartsOnItsPvc) {
  World world;
  world.local_volumes = false;
  ASSERT_TRUE(world.Settle());
  world.TakeChanges();
  world.kube.nodes.at("node2").drain = kCordoned;
  world.Run(10);
  ASSERT_TRUE(world.Evict("demo-2"));
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.TakeChanges(), IsEmpty());
  EXPECT_EQ(world.kube.pods.at("demo-2").node, "node4");
}

TEST(DrainWithNetworkVolumes, TheOnlyMemberIsMovedAndNeverStopped) {
  World world;
  world.local_volumes = false;
  world.spec().replicas = 1;
  ASSERT_TRUE(world.Settle());
  world.TakeChanges();
  world.kube.nodes.at("node1").drain = kCordoned;
  EXPECT_FALSE(world.Evict("demo-1"));
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.TakeChanges(),
              ElementsAre("AddLearner demo-2", "Promote demo-2", "MoveLeader", "Remove demo-1"));
}

TEST(Spreading, VotersThatShareANodeMoveApartWhenThereIsRoom) {
  World world(/*nodes=*/1);
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.ConditionOf("Redundant"), Is("False", "VotersTogether", "node1 holds 3"));
  for (const char* name : {"node2", "node3"}) world.kube.nodes[name] = {"zone1", true};
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.VoterNames(), ElementsAre("demo-1", "demo-4", "demo-5"));
  EXPECT_EQ(world.ConditionOf("Redundant").status, "True");
}

using Spreading3 = Cluster3;

TEST_F(Spreading3, AVoterThatSharesAZoneMovesToTheEmptyOne) {
  for (const char* name : {"node2", "node4"}) world_.kube.nodes.at(name).zone = "zone1";
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
  EXPECT_EQ(world_.NodeOf("demo-4"), "node5");
}

TEST_F(Spreading3, AFullNodeIsTriedOnceAnHourAndLeavesOneTrace) {
  world_.FillAllNodes();
  world_.kube.nodes.at("node2").zone = "zone1";
  world_.Run(3000);
  EXPECT_EQ(world_.Status().phase, "Healthy");
  EXPECT_EQ(world_.state().next_number, 5);
  world_.Run(1000);
  EXPECT_EQ(world_.state().next_number, 6);
  EXPECT_EQ(world_.state().history.size(), 2);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

using MemberRequests = Cluster3;

TEST_F(MemberRequests, AHealthyMemberIsReplacedWithNoLossOfRedundancy) {
  world_.spec().replace_members = false;
  Ask(RequestType::kReplaceMember, "demo-1");
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(),
              ElementsAre("MoveLeader", "AddLearner demo-4", "Promote demo-4", "Remove demo-1"));
  EXPECT_EQ(LastRequest().outcome, Outcome::kSucceeded);
}

TEST_F(MemberRequests, AReplacementThatCannotStartFailsAndRemovesNothing) {
  world_.FillAllNodes();
  Ask(RequestType::kReplaceMember, "demo-2");
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
  EXPECT_THAT(LastRequest().message, HasSubstr("cannot be scheduled"));
}

TEST_F(MemberRequests, AReplacementIsGivenTimeForTheSizeOfTheData) {
  world_.group.used_bytes = uint64_t{16 << 20} * 2 * kUnreachableFor;
  Ask(RequestType::kReplaceMember, "demo-2");
  ASSERT_TRUE(world_.RunUntil("add learner demo-4"));
  world_.group.frozen = {"demo-4"};
  world_.Run(2 * kUnreachableFor);
  EXPECT_EQ(world_.state().operation.value().cancel_reason, "");
  world_.Run(2 * kUnreachableFor);
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
}

TEST_F(MemberRequests, LeadershipMovesOnlyToAHealthyVoter) {
  Ask(RequestType::kMoveLeader, "demo-2");
  world_.Run(2);
  EXPECT_EQ(world_.group.leader, "demo-2");
  EXPECT_EQ(LastRequest().outcome, Outcome::kSucceeded);
  world_.SetPower("node3", false);
  Ask(RequestType::kMoveLeader, "demo-3");
  world_.Run(2);
  EXPECT_EQ(LastRequest().outcome, Outcome::kRefused);
  world_.refused = {"move leadership to demo-1"};
  Ask(RequestType::kMoveLeader, "demo-1");
  world_.Run(40);
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
}

TEST_F(MemberRequests, AnUnknownMemberIsRefused) {
  for (const RequestType type : {RequestType::kReplaceMember, RequestType::kMoveLeader}) {
    Ask(type, "demo-9");
    world_.Run(2);
    EXPECT_EQ(LastRequest().outcome, Outcome::kRefused);
    EXPECT_THAT(LastRequest().message, HasSubstr("name one of demo-1, demo-2, demo-3"));
  }
}

}  // namespace
}  // namespace quorate::plan
