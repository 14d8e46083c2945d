// Standbys: their status, their promotion, and their own disasters.
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

class Standby3 : public Cluster3 {
 protected:
  void SetUp() override {
    world_.spec().follow = Follow{.endpoints = {"http://old:2379"}};
    follow() = {.configured = true, .standby = true, .proven_revision = 1};
    Cluster3::SetUp();
  }

  FollowReport& follow() { return world_.data.follow; }

  // The model has no users, so only a forced promotion passes the check of their passwords.
  void AskToForce() {
    world_.AskToRecover(RequestType::kPromote);
    world_.kube.requests.back().force = true;
    world_.Run(2);
  }

  void Promote() {
    follow().standby = false;
    follow().generation += 2;
    follow().promotion.state = Promotion::State::kDone;
    follow().promotion.outcome = "done";
  }

  void LoseQuorum() {
    world_.Destroy("demo-1");
    world_.Destroy("demo-2");
    world_.Run(120);
  }
};

TEST_F(Standby3, TheStatusSaysWhyItDoesNotFollow) {
  EXPECT_EQ(world_.Status().phase, "Standby");
  EXPECT_EQ(world_.ConditionOf("Following").status, "True");
  follow().lag = std::chrono::seconds(11);
  EXPECT_THAT(world_.ConditionOf("Following"), Is("False", "Behind", "10 s"));
  follow().error = "no route";
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "SourceFailing", "no route"));
  follow().diverged = "another history";
  EXPECT_THAT(world_.ConditionOf("Following"), Is("False", "Diverged", "another history"));
  EXPECT_EQ(world_.Status().phase, "Degraded");
}

TEST_F(Standby3, APromotionIsAskedForOnceThoughTheOperatorRestarts) {
  AskToForce();
  world_.RestartOperator();
  world_.Run(5);
  EXPECT_EQ(LastRequest().outcome, Outcome::kRunning);
  Promote();
  world_.RestartOperator();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(LastRequest().outcome, Outcome::kSucceeded);
  EXPECT_THAT(world_.promotions, ElementsAre(Field(&PromoteStandby::force, true)));
  EXPECT_EQ(world_.Status().phase, "Healthy");
  EXPECT_FALSE(world_.state().standby);
}

TEST_F(Standby3, APromotionIsNotRepeatedAfterASwitchBackThatTheOperatorMissed) {
  AskToForce();
  follow().generation += 3;
  follow().promotion = {};
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
  EXPECT_EQ(world_.promotions.size(), 1);
}

TEST_F(Standby3, APromotionDoesNotWaitForARepairThatIsStuck) {
  world_.refused.insert("write PVC demo-4");
  world_.Destroy("demo-3");
  world_.Run(kUnreachableFor + 10);
  ASSERT_TRUE(world_.state().operation);
  AskToForce();
  EXPECT_EQ(world_.promotions.size(), 1);
}

TEST_F(Standby3, AFenceThatCannotBeLiftedMakesWayForAnotherRequest) {
  AskToForce();
  follow().promoting = true;
  follow().promotion.state = Promotion::State::kRefused;
  world_.Run(30);
  EXPECT_EQ(LastRequest().outcome, Outcome::kRunning);
  world_.Run(40);
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
  EXPECT_THAT(LastRequest().message, HasSubstr("stays fenced"));
}

TEST_F(Standby3, ItIsNotRestored) {
  world_.spec().backup = Backup{{.bucket = "b"}};
  ASSERT_TRUE(world_.Settle());
  world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(LastRequest().outcome, Outcome::kRefused);
  EXPECT_THAT(LastRequest().message, HasSubstr("second primary"));
}

TEST_F(Standby3, AfterALostQuorumItCopiesItsSourceAgain) {
  const ClusterId old_id = world_.state().cluster_id;
  world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivor;
  LoseQuorum();
  EXPECT_NE(world_.state().cluster_id, old_id);
  EXPECT_EQ(world_.VoterNames().size(), 3);
  EXPECT_THAT(world_.data.orders, IsEmpty());
  EXPECT_TRUE(world_.state().standby);
  EXPECT_THAT(world_.Status().retired_pvcs, Contains("demo-3"));
  EXPECT_EQ(world_.ConditionOf("Following").reason, "CopyingSource");
}

TEST_F(Standby3, WithoutSpecFollowOnlyAPersonMakesItAPrimary) {
  world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivor;
  world_.spec().follow.reset();
  world_.Run(60);
  LoseQuorum();
  EXPECT_FALSE(world_.state().recovery);
  EXPECT_THAT(world_.Status().quorum_loss->at_risk, HasSubstr("as a primary"));
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().origin->kind, OriginKind::kSurvivor);
  EXPECT_FALSE(world_.state().standby);
}

TEST_F(Standby3, APromotionThatOnlyASurvivorKnowsOfIsNotUndoneByARecovery) {
  world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivor;
  Promote();
  LoseQuorum();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().origin->kind, OriginKind::kSurvivor);
}

}  // namespace
}  // namespace quorate::plan
