// World checks every stop of a pod: never the leader's, and never while another voter is away.
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

class Restarts : public Cluster3 {
 protected:
  void SetUp() override {
    Cluster3::SetUp();
    world_.broken_images = {"broken"};
    before_ = world_.PodUids();
  }

  // The members whose first pod is gone.
  std::vector<std::string> Restarted() {
    std::vector<std::string> names;
    ByName<std::string> now = world_.PodUids();
    for (const auto& [name, uid] : before_) {
      if (now[name] != uid) names.push_back(name);
    }
    return names;
  }

  ByName<std::string> before_;
};

TEST_F(Restarts, ANewImageReachesTheFollowersFirstAndTheLeaderAfterALeadershipTransfer) {
  world_.spec().image = "quorate:2";
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(LastSteps(), ElementsAre("Restart demo-3", "Restart demo-2", "Restart demo-1"));
  EXPECT_THAT(world_.TakeChanges(), ElementsAre("MoveLeader"));
  EXPECT_EQ(world_.state().image, "quorate:2");
}

TEST_F(Restarts, TheCleanupAfterARemovalIsNotReadyWhileARestartIsDue) {
  Scale(5);
  world_.spec().replicas = 3;
  ASSERT_TRUE(world_.RunUntil("delete PVC demo-5"));
  EXPECT_EQ(world_.ConditionOf("Ready").status, "True");
  world_.spec().config.log_level = "debug";
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Changing", ""));
}

TEST_F(Restarts, ANewOperatorRestartsNothing) {
  world_.kube.default_image = "quorate:2";
  world_.RestartOperator();
  world_.Run(100);
  EXPECT_THAT(Restarted(), IsEmpty());
}

TEST_F(Restarts, AMemberLeavesTheServiceAndThePdbBeforeItStops) {
  world_.spec().config.log_level = "debug";
  ASSERT_TRUE(world_.RunUntil("wait: Restarting"));
  EXPECT_EQ(world_.kube.pods.at("demo-3").role, Role::kNone);
  EXPECT_FALSE(world_.Evict("demo-2"));
  ASSERT_TRUE(world_.RunUntil("start pod demo-3"));
  EXPECT_EQ(world_.Status().phase, "Changing");
}

TEST_F(Restarts, AMemberReturnsToTheServiceIfAnotherFailsBeforeItStops) {
  world_.spec().image = "quorate:2";
  ASSERT_TRUE(world_.RunUntil("delete pod demo-3"));
  world_.SetPower("node2", false);
  world_.Run(10);
  EXPECT_EQ(world_.kube.pods.at("demo-3").uid, before_.at("demo-3"));
  EXPECT_EQ(world_.kube.pods.at("demo-3").role, Role::kVoter);
}

TEST_F(Restarts, ABadImageStopsAtTheFirstMemberAndEmptyingTheFieldHealsIt) {
  world_.spec().image = "broken";
  world_.Run(3 * kUnreachableFor);
  EXPECT_THAT(Restarted(), ElementsAre("demo-3"));
  EXPECT_EQ(world_.kube.pvcs.size(), 3);
  EXPECT_EQ(world_.Status().phase, "Degraded");
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Restarting", "ImagePullBackOff"));

  world_.spec().image.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(Restarted(), ElementsAre("demo-3"));
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST_F(Restarts, AnImageIsNotRememberedWhileThereIsNoVoterToProveIt) {
  world_.state().members.clear();
  world_.kube.pvcs.clear();
  world_.spec().image = "broken";
  world_.Reconcile();
  EXPECT_EQ(world_.state().image, "quorate:1");
}

TEST_F(Restarts, APodThatCannotBeScheduledStopsTheRest) {
  world_.FillAllNodes();
  world_.spec().resources = R"({"requests": {"cpu": 100}})";
  world_.Run(3 * kUnreachableFor);
  EXPECT_THAT(Restarted(), ElementsAre("demo-3"));
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Restarting", "cannot be scheduled"));
  world_.full_nodes.clear();
  world_.spec().resources = R"({"requests": {"cpu": 1}})";
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(Restarted().size(), 3);
}

TEST_F(Restarts, AClusterOfOneSurvivesABadImage) {
  Scale(1);
  world_.spec().image = "broken";
  world_.Run(10);
  EXPECT_THAT(world_.ConditionOf("Available"), Is("False", "MembersStarting", "ImagePullBackOff"));
  world_.Run(200);
  EXPECT_EQ(world_.Status().phase, "QuorumLost");
  world_.spec().image = "quorate:2";
  EXPECT_TRUE(world_.Settle());
}

TEST_F(Restarts, NoHealthyMemberStopsWhileOneIsDownAndItsRepairGoesFirst) {
  world_.SetPower("node2", false);
  world_.spec().image = "quorate:2";
  world_.Run(kUnreachableFor - 10);
  EXPECT_THAT(Restarted(), IsEmpty());
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Restarting", "node2 is NotReady"));
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
  EXPECT_THAT(LastSteps(), ElementsAre("Restart demo-3", "Restart demo-1"));
}

TEST_F(Restarts, AnOperatorThatReachesNoMemberRestartsNone) {
  world_.hidden = {"demo-1", "demo-2", "demo-3"};
  world_.spec().image = "quorate:2";
  world_.Run(100);
  EXPECT_THAT(Restarted(), IsEmpty());
}

TEST_F(Restarts, AMemberIsNotStoppedOnANodeThatItCouldNotReturnTo) {
  world_.spec().replace_members = false;
  world_.kube.nodes.at("node3").drain = "is cordoned";
  world_.spec().image = "quorate:2";
  world_.Run(100);
  EXPECT_THAT(Restarted(), IsEmpty());
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "NodeDraining", "node3, which is cordoned"));
}

TEST_F(Restarts, ARequestRestartsEachMemberOnce) {
  Ask(RequestType::kRestart);
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(LastSteps(), ElementsAre("Restart demo-3", "Restart demo-2", "Restart demo-1"));
  EXPECT_EQ(LastRequest().outcome, Outcome::kSucceeded);
  before_ = world_.PodUids();
  world_.Run(100);
  EXPECT_THAT(Restarted(), IsEmpty());
}

TEST_F(Restarts, ARequestFailsIfAMemberDoesNotReturn) {
  world_.spec().replace_members = false;
  world_.FillAllNodes();
  Ask(RequestType::kRestart);
  world_.Run(2 * kUnreachableFor);
  EXPECT_THAT(Restarted(), ElementsAre("demo-3"));
  EXPECT_EQ(LastRequest().outcome, Outcome::kFailed);
  EXPECT_THAT(LastRequest().message, HasSubstr("cannot be scheduled"));
}

TEST_F(Restarts, AMemberThatHaltsThemCanBeReplacedOnRequest) {
  world_.full_nodes = {"node3"};
  world_.spec().image = "quorate:2";
  world_.Run(10);
  Ask(RequestType::kReplaceMember, "demo-3");
  world_.Run(100);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-4"));
  EXPECT_EQ(LastRequest().outcome, Outcome::kSucceeded);
  EXPECT_EQ(world_.Status().phase, "Healthy");
}

using Hibernation = Cluster3;

TEST_F(Hibernation, StopsTheLeaderLastKeepsThePvcsAndWakesUnchanged) {
  const State before = world_.state();
  world_.spec().hibernated = true;
  ASSERT_TRUE(world_.RunUntil("delete pod demo-1"));
  EXPECT_TRUE(world_.kube.pods.at("demo-2").terminating &&
              world_.kube.pods.at("demo-3").terminating);
  world_.Run(3 * kUnreachableFor);
  EXPECT_THAT(world_.kube.pods, IsEmpty());
  EXPECT_EQ(world_.kube.pvcs.size(), 3);
  EXPECT_EQ(world_.Status().phase, "Hibernated");
  EXPECT_THAT(world_.ConditionOf("Available"), Is("False", "Hibernated", "spec.hibernated"));

  world_.spec().hibernated = false;
  world_.Reconcile();
  EXPECT_EQ(world_.Status().phase, "Changing");
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state(), before);
}

TEST_F(Hibernation, AnOperationCarriesOnAfterwards) {
  world_.spec().replicas = 5;
  ASSERT_TRUE(world_.RunUntil("promote demo-4"));
  world_.spec().hibernated = true;
  world_.Run(3 * kUnreachableFor);
  world_.spec().hibernated = false;
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-3", "demo-4", "demo-5"));
}

TEST_F(Hibernation, AClusterThatCannotWakeSaysSo) {
  world_.spec().hibernated = true;
  world_.Run(10);
  world_.FillAllNodes();
  world_.spec().hibernated = false;
  world_.Run(200);
  EXPECT_THAT(world_.ConditionOf("Available"), Is("False", "QuorumLost", "cannot be scheduled"));
}

TEST_F(Restarts, GoOnWhenTheOperatorsClockIsSetBack) {
  world_.kube.now += std::chrono::hours(24);
  world_.spec().image = "quorate:2";
  world_.Run(1);
  ASSERT_THAT(world_.Status().waiting_for, HasSubstr("is leaving the Service"));
  world_.kube.now -= std::chrono::hours(24);
  EXPECT_TRUE(world_.Settle());
}

TEST(Image, OneThatIsNamedDuringTheBootstrapIsNotRememberedUntilItHasRun) {
  World world;
  world.broken_images = {"broken"};
  ASSERT_TRUE(world.RunUntil("bootstrap the cluster on demo-1"));
  const World::Observation observation = world.Complete(world.ReadKubernetes());
  ASSERT_TRUE(world.Act(world.Next(), observation).ok());
  world.group.Tick([] { return false; });
  world.spec().image = "broken";
  world.Reconcile();
  ASSERT_TRUE(world.state().bootstrapped);
  world.spec().image.clear();
  EXPECT_TRUE(world.Settle());
  EXPECT_EQ(world.state().image, "quorate:1");
}

}  // namespace
}  // namespace quorate::plan
