#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

using Scaling = Cluster3;

TEST_F(Scaling, MembersJoinOneAtATimeAndLeaveWithTheLeaderLast) {
  Scale(5);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4", "Promote demo-4",
                                                "AddLearner demo-5", "Promote demo-5"));
  EXPECT_EQ(LastOperation().reason, "from 3 to 5 voters");
  ASSERT_TRUE(world_.group.MoveLeader("demo-4").ok());
  world_.TakeChanges();
  Scale(1);
  EXPECT_THAT(world_.TakeChanges(),
              ElementsAre("Remove demo-5", "Remove demo-3", "Remove demo-2", "Remove demo-1"));
  EXPECT_THAT(world_.kube.pvcs, ElementsAre(Key("demo-4")));
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("False", "TooFewVoters", "spec.replicas to 3"));
  Scale(3);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-4", "demo-6", "demo-7"));
}

TEST_F(Scaling, ShrinkingTakesAnUnhealthyMemberFirst) {
  Scale(5);
  world_.TakeChanges();
  world_.SetPower("node2", false);
  Scale(3);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("Remove demo-2", "Remove demo-5"));
}

TEST_F(Scaling, ShrinkingTakesMembersThatShareANodeFirst) {
  Scale(5);
  for (const char* name : {"demo-4", "demo-5"}) {
    world_.kube.pods.at(name).node = world_.kube.pvcs.at(name).local_node = "node2";
  }
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("False", "VotersTogether", "node2 holds 3 of 5"));
  ASSERT_TRUE(world_.group.MoveLeader("demo-5").ok());
  Scale(3);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-5"));
}

TEST_F(Scaling, AZoneThatHoldsAQuorumMattersOnlyWhereThereAreThree) {
  world_.kube.nodes.at("node2").zone = "zone1";
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("False", "VotersTogether", "zone zone1 holds 2"));
  world_.kube.zones = 2;
  EXPECT_EQ(world_.ConditionOf("Redundant").status, "True");
}

TEST(Growth, NewMembersGiveUpTheirNodesToAVoterThatTheQuorumNeeds) {
  World world;
  world.local_volumes = false;
  world.spec().spread = Spread::kRequired;
  ASSERT_TRUE(world.Settle());
  world.spec().replicas = 7;
  ASSERT_TRUE(world.RunUntil("add learner demo-4"));
  world.SetPower(world.kube.pods.at("demo-2").node, false);
  const std::string node = world.kube.pods.at("demo-1").node;
  world.kube.pods.erase("demo-1");
  world.Tick();
  ASSERT_EQ(world.kube.pods.at("demo-6").node, node);
  world.Run(20);
  EXPECT_EQ(world.ConditionOf("Available").status, "True");
}

TEST_F(Scaling, ThePdbHoldsQuorumThroughout) {
  EXPECT_EQ(world_.kube.budget->min_available, 2);
  world_.spec().replicas = 5;
  ASSERT_TRUE(world_.RunUntil("promote demo-4"));
  EXPECT_EQ(world_.kube.budget->min_available, 3);
  EXPECT_EQ(world_.kube.pods.at("demo-4").role, Role::kLearner);
  Scale(5);

  world_.spec().replicas = 3;
  for (const std::string name : {"demo-5", "demo-4"}) {
    ASSERT_TRUE(world_.RunUntil("remove " + name));
    EXPECT_EQ(world_.kube.budget->min_available, 3);
    EXPECT_EQ(world_.kube.pods.at(name).role, Role::kNone);
  }
  Scale(3);
  EXPECT_EQ(world_.kube.budget->min_available, 2);
}

TEST_F(Scaling, NoOneIsPromotedWhileThePdbCannotBeRaised) {
  world_.refused = {"write the PodDisruptionBudget"};
  world_.spec().replicas = 5;
  world_.Run(20);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4"));
}

TEST_F(Scaling, GrowthThatCannotStartChangesNothingAndCanBeWithdrawn) {
  world_.FillAllNodes();
  world_.spec().replicas = 5;
  world_.Run(1000);
  EXPECT_THAT(world_.Status().waiting_for, HasSubstr("demo-4 does not respond: its pod cannot be"));
  Scale(3);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  EXPECT_EQ(world_.kube.pvcs.size(), 3);
}

TEST_F(Scaling, ALearnerThatStaysSilentMakesWayForAnother) {
  world_.group.cut_off = {"demo-4"};
  world_.spec().replicas = 5;
  world_.Run(kUnreachableFor - 10);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4"));
  Scale(5);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-3", "demo-5", "demo-6"));
}

TEST_F(Scaling, ALearnerThatNeverConfirmsCanBeWithdrawnAtOnce) {
  world_.group.cut_off = {"demo-4"};
  world_.spec().replicas = 5;
  world_.Run(5);
  world_.spec().replicas = 3;
  world_.Run(5);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4", "Remove demo-4"));
  EXPECT_EQ(world_.Status().phase, "Healthy");
}

TEST_F(Scaling, AStuckLearnerDoesNotBlockARepair) {
  world_.group.cut_off = {"demo-4"};
  world_.spec().replicas = 5;
  world_.Run(5);
  world_.group.Format("demo-2");
  world_.Run(30);
  EXPECT_THAT(world_.VoterNames(), AllOf(testing::SizeIs(5), Not(Contains("demo-2"))));
  EXPECT_THAT(world_.events, Contains(Field(&Event::message, HasSubstr("a repair goes first"))));
}

TEST_F(Scaling, ALearnerThatIsSlowButAliveIsWaitedFor) {
  world_.group.frozen = {"demo-4"};
  world_.spec().replicas = 5;
  world_.Run(1000);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner demo-4"));
  world_.hidden = {"demo-4"};
  world_.Run(2);
  world_.hidden.clear();
  world_.group.frozen.clear();
  Scale(5);
  EXPECT_EQ(LastOperation().steps.size(), 4);
}

TEST_F(Scaling, ALearnerThatWasAddedByHandIsRemoved) {
  const ConfigMember stranger{.id = MemberId{7}, .name = "stranger"};
  ASSERT_TRUE(world_.group.Change({Action::kAddLearner, stranger, world_.group.latest.index}).ok());
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("AddLearner stranger", "Remove stranger"));
  EXPECT_EQ(LastOperation().kind, OperationKind::kRemoveLearner);
}

TEST_F(Scaling, AVoterThatWasRemovedByHandIsMadeUpFor) {
  const ConfigMember voter{.id = world_.state().members[2].id, .name = "demo-3"};
  ASSERT_TRUE(world_.group.Change({Action::kRemove, voter, world_.group.latest.index}).ok());
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.kube.pods, ElementsAre(Key("demo-1"), Key("demo-2"), Key("demo-4")));
}

TEST_F(Scaling, TheHistoryKeepsTheLastTwenty) {
  for (int i = 0; i < 11; ++i) {
    Scale(1);
    Scale(3);
  }
  EXPECT_EQ(world_.state().history.size(), 20);
  EXPECT_EQ(LastOperation().steps.back().member, "demo-25");
  EXPECT_EQ(world_.state().members.size(), 3);
}

}  // namespace
}  // namespace quorate::plan
