#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

class Verification : public Cluster3 {
 protected:
  // The next step is to promote demo-4, on the way to five.
  void SetUp() override {
    Cluster3::SetUp();
    world_.spec().replicas = 5;
    ASSERT_TRUE(world_.RunUntil("promote demo-4"));
    world_.TakeChanges();
  }

  const std::vector<VerifiedChange>& Steps() { return world_.state().operation->steps; }

  void ExpectReportedAndRetried(Group::Honesty honesty) {
    world_.group.honesty = honesty;
    const int acts = world_.acts;
    world_.Run(100);
    EXPECT_THAT(world_.TakeChanges(), IsEmpty());
    EXPECT_EQ(Steps().size(), 1);
    EXPECT_EQ(world_.kube.pods.at("demo-4").role, Role::kLearner);
    EXPECT_THAT(world_.ConditionOf("MembershipVerified"), Is("False", "ChangeNotApplied", ""));
    EXPECT_THAT(world_.events.back().message, HasSubstr("Promote demo-4 was acknowledged but"));
    EXPECT_LT(world_.acts - acts, 100) << "the retries do not slow down";

    world_.group.honesty = Group::Honesty::kApplies;
    ASSERT_TRUE(world_.Settle());
    EXPECT_THAT(world_.TakeChanges(),
                ElementsAre("Promote demo-4", "AddLearner demo-5", "Promote demo-5"));
    EXPECT_EQ(world_.ConditionOf("MembershipVerified").status, "True");
  }
};

TEST_F(Verification, AnOkWithNoEffectIsReportedAndRetried) {
  ExpectReportedAndRetried(Group::Honesty::kDropsIt);
}

TEST_F(Verification, AnEntryThatChangesNothingIsReportedAndRetried) {
  ExpectReportedAndRetried(Group::Honesty::kLeavesOnlyAReceipt);
}

TEST_F(Verification, ALearnerThatWasToldToJoinWithoutEffectIsAddedAgain) {
  ASSERT_TRUE(world_.RunUntil("add learner demo-5"));
  world_.group.honesty = Group::Honesty::kDropsIt;
  world_.Run(3);
  world_.group.honesty = Group::Honesty::kApplies;
  world_.Run(20);
  EXPECT_THAT(world_.VoterNames(), Contains("demo-5"));
}

TEST_F(Verification, ThePromotedMemberItselfMustConfirm) {
  world_.group.frozen = {"demo-4"};
  world_.Run(100);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("Promote demo-4"));
  EXPECT_EQ(Steps().size(), 1);
  EXPECT_THAT(world_.ConditionOf("MembershipVerified"), Is("False", "Verifying", "not by demo-4"));
}

TEST_F(Verification, AMajorityOfTheNewVotersMustConfirm) {
  world_.group.frozen = {"demo-2", "demo-3"};
  world_.Run(1000);
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("Promote demo-4"));
  EXPECT_THAT(world_.Status().waiting_for, HasSubstr("waiting for demo-2, demo-3 to confirm"));
}

TEST_F(Verification, AMemberThatLagsIsNamedAndDoesNotBlock) {
  world_.group.frozen = {"demo-3"};
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(LastOperation().steps[1].confirmed_by, ElementsAre("demo-1", "demo-2", "demo-4"));
  EXPECT_THAT(world_.ConditionOf("MembershipVerified"), Is("True", "Verified", "not by demo-3"));
}

TEST_F(Verification, MembersThatDisagreeStopAllChanges) {
  world_.group.frozen = {"demo-3"};
  world_.group.disks.at("demo-3").applied.entries.pop_back();
  const int acts = world_.acts;
  world_.Run(1000);
  EXPECT_EQ(world_.acts, acts);
  EXPECT_THAT(world_.ConditionOf("MembershipVerified"),
              Is("False", "MembersDisagree", "demo-1 and demo-3 hold different"));
  EXPECT_EQ(world_.Status().phase, "Degraded");
}

TEST_F(Verification, AChangeWhoseReplyWasLostIsVerifiedAndNotRepeated) {
  const World::Observation observation = world_.Complete(world_.ReadKubernetes());
  ASSERT_TRUE(world_.Act(world_.Next(), observation).ok());
  world_.RestartOperator();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.TakeChanges().size(), 3);
  EXPECT_EQ(LastOperation().steps.size(), 4);
}

TEST_F(Verification, APromotedMemberThatDiesBeforeItConfirmsIsReplaced) {
  world_.group.frozen = {"demo-4"};
  world_.Run(2);
  world_.group.Format("demo-4");
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.events, Contains(Field(&Event::reason, "ChangeNotVerified")));
  EXPECT_THAT(world_.VoterNames(), AllOf(testing::SizeIs(5), Not(Contains("demo-4"))));
}

TEST_F(Verification, ChangesGoToTheLeader) {
  ASSERT_TRUE(world_.group.MoveLeader("demo-3").ok());
  EXPECT_EQ(std::get<ChangeMembership>(world_.Next()).leader, "demo-3");
}

}  // namespace
}  // namespace quorate::plan
