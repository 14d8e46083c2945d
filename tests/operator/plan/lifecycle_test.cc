#include "operator/plan/plan.h"
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

using Lifecycle = Cluster3;

// What Kubernetes does when the resource is deleted, and another is applied under its name.
void DeleteAndApplyAgain(World& world) {
  world.kube.pods.clear();
  world.kube.services.clear();
  world.kube.budget.reset();
  world.kube.cluster.uid = "second";
  world.RestartOperator();
}

TEST(Creation, BootstrapsOneMemberAndGrows) {
  World world;
  EXPECT_EQ(world.Status().phase, "Creating");
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.TakeChanges(),
              ElementsAre("Found demo-1", "AddLearner demo-2", "Promote demo-2",
                          "AddLearner demo-3", "Promote demo-3"));
  const model::Status status = world.Status();
  EXPECT_EQ(status.phase, "Healthy");
  EXPECT_EQ(status.leader, "demo-1");
  EXPECT_EQ(status.ready_replicas, 3);
  EXPECT_THAT(status.conditions, testing::Each(Field(&Condition::status, "True")));
  ASSERT_EQ(status.history.size(), 1);
  EXPECT_EQ(status.history[0].steps.back(),
            (VerifiedChange{
                Action::kPromote, "demo-3", status.config_index, {"demo-1", "demo-2", "demo-3"}}));
}

TEST(Creation, StartsAllPodsBeforeAnyResponds) {
  World world;
  world.Reconcile();
  EXPECT_THAT(world.kube.pods, ElementsAre(Key("demo-1"), Key("demo-2"), Key("demo-3")));
}

TEST(Creation, StartsNoMemberWhileANameIsTaken) {
  World world;
  world.refused = {"write Service demo"};
  world.Run(10);
  EXPECT_THAT(world.kube.pvcs, IsEmpty());
  EXPECT_THAT(world.ConditionOf("Ready"), Is("False", "StepFailed", "Service demo: it is forb"));
  world.refused.clear();
  EXPECT_TRUE(world.Settle());
}

TEST(Creation, WaitsForASilentSeedMemberHoweverLong) {
  World world;
  ASSERT_TRUE(world.RunUntil("bootstrap the cluster on demo-1"));
  world.hidden = {"demo-1"};
  world.Run(1000);
  EXPECT_THAT(world.TakeChanges(), IsEmpty());
}

TEST(Creation, ChoosesAnotherSeedMemberIfTheFirstLosesItsDiskBeforeAnyClientCame) {
  World world;
  ASSERT_TRUE(world.RunUntil("bootstrap the cluster on demo-1"));
  world.group.Format("demo-1");
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.VoterNames(), ElementsAre("demo-2", "demo-3", "demo-4"));
}

TEST(Creation, NeverBootstrapsAgainOnTheBlankDiskOfTheOnlyMember) {
  World world;
  world.spec().replicas = 1;
  ASSERT_TRUE(world.Settle());
  world.TakeChanges();
  world.group.Format("demo-1");
  world.Run(1000);
  EXPECT_THAT(world.TakeChanges(), IsEmpty());
  EXPECT_THAT(world.ConditionOf("Available"), Is("False", "QuorumLost", "demo-1 has a blank disk"));
}

TEST(Creation, NeverBootstrapsAgainFromAStateThatWasBackedUpBeforeTheBootstrap) {
  World world;
  world.Reconcile();
  const State early = world.state();
  ASSERT_TRUE(world.Settle());
  world.TakeChanges();
  world.ReplaceState(early);
  world.group.Format("demo-1");
  ASSERT_TRUE(world.Settle());
  EXPECT_THAT(world.TakeChanges(),
              ElementsAre("AddLearner demo-4", "Remove demo-1", "Promote demo-4"));
}

TEST_F(Lifecycle, ASteadyClusterTakesNoStepEvenAfterARestart) {
  const int acts = world_.acts;
  world_.RestartOperator();
  world_.Run(1000);
  EXPECT_EQ(world_.acts, acts);
}

TEST_F(Lifecycle, APausedClusterIsReportedOnAndNotChanged) {
  world_.spec().paused = true;
  EXPECT_EQ(world_.Status().phase, "Healthy");
  const int acts = world_.acts;
  world_.kube.pods.erase("demo-2");
  world_.Run(1000);
  EXPECT_EQ(world_.acts, acts);
  EXPECT_EQ(world_.Status().ready_replicas, 2);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Paused", "start pod demo-2"));
}

TEST_F(Lifecycle, ANewResourceTakesRetainedDataOver) {
  State expected = world_.state();
  world_.kube.default_image = "quorate:2";
  DeleteAndApplyAgain(world_);
  ASSERT_TRUE(world_.Settle());
  expected.resource_uid = world_.kube.cluster.uid;
  expected.inherits_accounts = true;
  EXPECT_EQ(world_.state(), expected);
}

TEST_F(Lifecycle, ALostStateIsRebuiltFromThePvcs) {
  const State before = world_.state();
  DeleteAndApplyAgain(world_);
  world_.ReplaceState(std::nullopt);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().cluster_id, before.cluster_id);
  EXPECT_EQ(world_.state().members, before.members);
  EXPECT_EQ(world_.state().next_number, 4);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST_F(Lifecycle, ARebuiltStateKeepsTheImageEvenWithNoPodLeft) {
  world_.spec().image = "quorate:2";
  ASSERT_TRUE(world_.Settle());
  world_.spec().image.clear();
  world_.kube.default_image = "quorate:3";
  DeleteAndApplyAgain(world_);
  world_.ReplaceState(std::nullopt);
  ASSERT_TRUE(world_.Settle());
  for (const auto& [name, pod] : world_.kube.pods) EXPECT_EQ(pod.image, "quorate:2") << name;
}

TEST_F(Lifecycle, WhereThePvcsNameNoImageARebuiltStateTakesThatOfAPodThatServes) {
  world_.broken_images = {"broken"};
  world_.spec().image = "broken";
  world_.Run(30);
  for (auto& [name, pvc] : world_.kube.pvcs) pvc.image.clear();
  world_.kube.default_image = "quorate:3";
  world_.ReplaceState(std::nullopt);
  world_.Run(1);
  EXPECT_EQ(world_.state().image, "quorate:1");
}

TEST_F(Lifecycle, OldPvcsThatAreAllBlankDoNotBootstrapACluster) {
  for (const char* name : {"demo-1", "demo-2", "demo-3"}) world_.group.Format(name);
  world_.ReplaceState(std::nullopt);
  world_.Run(1000);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  EXPECT_EQ(world_.Status().phase, "QuorumLost");
}

TEST_F(Lifecycle, WithAllPvcsDeletedTheStatusSaysHowToStartEmpty) {
  DeleteAndApplyAgain(world_);
  world_.kube.pvcs.clear();
  world_.group.running.clear();
  world_.Run(1000);
  EXPECT_THAT(world_.kube.pvcs, IsEmpty());
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "QuorumLost", "then ConfigMap demo-state"));
}

TEST_F(Lifecycle, AnUnreadableStateStopsEverything) {
  world_.kube.state.reset();
  world_.kube.state_error = "it is damaged";
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "StateUnreadable", "it is damaged"));
}

TEST_F(Lifecycle, APvcOfAnotherClusterIsNeitherStartedNorDeleted) {
  world_.kube.pvcs["demo-9"] = {.uid = "old", .cluster_id = ClusterId{0xabc}};
  const int acts = world_.acts;
  world_.Run(10);
  EXPECT_EQ(world_.acts, acts);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "EarlierCluster", "holds cluster abc"));
  world_.kube.pods.erase("demo-2");
  world_.spec().when_deleted = WhenDeleted::kDelete;
  world_.Run(2);
  EXPECT_EQ(world_.Status().ready_replicas, 3);
  world_.kube.cluster.deleting = true;
  world_.Run(2);
  EXPECT_THAT(world_.kube.pvcs, ElementsAre(Key("demo-9")));
}

TEST_F(Lifecycle, DeleteRemovesAllDataEvenIfNoMemberResponds) {
  EXPECT_FALSE(world_.kube.cluster.has_finalizer);
  world_.spec().when_deleted = WhenDeleted::kDelete;
  world_.Reconcile();
  ASSERT_TRUE(world_.kube.cluster.has_finalizer);

  world_.hidden = {"demo-1", "demo-2", "demo-3"};
  world_.SetPower("node3", false);
  world_.kube.cluster.deleting = true;
  world_.Run(2);
  EXPECT_FALSE(world_.kube.cluster.has_finalizer);
  EXPECT_FALSE(world_.kube.state);
  EXPECT_THAT(world_.kube.secrets, IsEmpty());
  EXPECT_THAT(world_.kube.pvcs,
              ElementsAre(testing::Pair("demo-3", Field(&Pvc::terminating, true))));

  world_.kube.cluster.deleting = false;
  world_.Run(10);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "EarlierCluster", "once they are gone"));
}

TEST_F(Lifecycle, AChangeToRetainIsHonouredEvenAfterTheDeletion) {
  world_.kube.cluster.has_finalizer = true;
  world_.kube.cluster.deleting = true;
  const int acts = world_.acts;
  world_.Run(2);
  EXPECT_FALSE(world_.kube.cluster.has_finalizer);
  EXPECT_EQ(world_.acts, acts + 1);
}

TEST_F(Lifecycle, ACaIsNotReplacedUnderRunningMembersWhichStillRestart) {
  world_.kube.secrets.erase("demo-ca");
  world_.kube.secrets.at("demo-2-tls").current = false;
  world_.kube.pods.erase("demo-2");
  world_.Run(10);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "AuthorityLost", "demo-ca"));
  EXPECT_EQ(world_.Status().ready_replicas, 3);
  world_.kube.pods.clear();
  EXPECT_TRUE(world_.Settle());
}

TEST_F(Lifecycle, ASeedMemberOnAnOldVolumeCannotHaveTheOthersDeleted) {
  for (const bool with_state : {true, false}) {
    if (!with_state) world_.ReplaceState(std::nullopt);
    std::erase_if(world_.group.latest.entries,
                  [](const ConfigMember& entry) { return entry.name != "demo-1"; });
    world_.group.latest.index = LogIndex{1};
    world_.hidden = {"demo-2", "demo-3"};
    world_.Run(100);
    EXPECT_THAT(world_.kube.pvcs, AllOf(Contains(Key("demo-2")), Contains(Key("demo-3"))));
    if (!with_state) continue;
    EXPECT_THAT(world_.ConditionOf("MembershipVerified"),
                Is("False", "LeaderBehind", "old volume"));
    EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  }
}

TEST_F(Lifecycle, ARebuiltStateDoesNotReuseTheNameOfAVoterWhosePvcIsGone) {
  world_.kube.pods.erase("demo-3");
  world_.kube.pvcs.erase("demo-3");
  world_.ReplaceState(std::nullopt);
  world_.Tick();
  EXPECT_TRUE(NeedsLiveRead(world_.Next()));
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-4"));
}

TEST(RebuiltState, ExaminesAPvcThatNeverJoinedAlthoughEveryNodeHasAVoter) {
  World world(/*nodes=*/3);
  world.local_volumes = false;
  world.spec().spread = Spread::kRequired;
  ASSERT_TRUE(world.Settle());
  world.kube.pvcs["demo-4"] = {.uid = "newcomer",
                               .cluster_id = world.state().cluster_id,
                               .member_id = MemberId{4},
                               .slot = 4,
                               .bound = true};
  world.group.Format("demo-4");
  world.ReplaceState(std::nullopt);
  world.Run(30);
  EXPECT_THAT(world.kube.pvcs, ElementsAre(Key("demo-1"), Key("demo-2"), Key("demo-3")));
  EXPECT_THAT(world.kube.pods, ElementsAre(Key("demo-1"), Key("demo-2"), Key("demo-3")));
  EXPECT_EQ(world.Status().phase, "Healthy");
}

TEST_F(Lifecycle, ALearnerWhosePvcIsDeletedGetsNoVoteAlthoughItRunsOn) {
  Scale(1);
  world_.TakeChanges();
  Ask(RequestType::kReplaceMember, "demo-1");
  ASSERT_TRUE(world_.RunUntil("promote demo-4"));
  world_.kube.pvcs.at("demo-4").terminating = true;
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-5"));
  EXPECT_THAT(world_.TakeChanges(),
              AllOf(Contains("Promote demo-5"), Not(Contains("Promote demo-4"))));
}

TEST_F(Lifecycle, APvcOfUnknownPastIsKeptUntilTheClusterHasAllVoters) {
  Scale(5);
  Scale(3);
  world_.SetPower("node2", false);
  world_.kube.pvcs["demo-5"] = {
      .uid = "restored", .cluster_id = world_.state().cluster_id, .member_id = MemberId{5}};
  world_.Run(10);
  EXPECT_THAT(world_.kube.pvcs, Contains(Key("demo-5")));
  world_.SetPower("node2", true);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.kube.pvcs.size(), 3);
}

// As Velero brings a namespace back: the resource may come before or after the rest.
TEST_F(Lifecycle, ARestoredResourceWaitsForItsPvcsAndTakesThemOver) {
  const Observed backup = world_.kube;
  DeleteAndApplyAgain(world_);
  world_.kube.cluster.restored = true;
  world_.kube.pvcs.clear();
  world_.ReplaceState(std::nullopt);
  world_.Run(100);
  EXPECT_FALSE(world_.kube.state);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "AwaitingRestore", "remove its label"));

  for (const char* name : {"demo-3", "demo-1", "demo-2"}) {
    (world_.kube.pvcs[name] = backup.pvcs.at(name)).uid += " restored";
    world_.Run(5);
  }
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().cluster_id, backup.state->cluster_id);
  EXPECT_EQ(world_.state().members, backup.state->members);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST(Creation, ARestoredResourceThatNamesAnArchiveWaitsForNoPvcs) {
  World world;
  world.kube.cluster.restored = true;
  world.spec().bootstrap.archive.emplace();
  EXPECT_EQ(Describe(world.Next()), "save the state");
}

TEST_F(Lifecycle, RestoredPodsAreAdoptedAndNotRestarted) {
  for (auto& [name, pod] : world_.kube.pods) pod.orphaned = true;
  const auto pods = world_.PodUids();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.PodUids(), pods);
  EXPECT_FALSE(world_.kube.pods.at("demo-2").orphaned);
}

TEST(Creation, AWrongImageAndClassDoNotOutliveTheResource) {
  World world;
  world.FillAllNodes();
  world.Run(5);
  DeleteAndApplyAgain(world);
  world.kube.default_image = "quorate:2";
  world.spec().storage_class = "right";
  world.Run(1);
  world.full_nodes.clear();
  ASSERT_TRUE(world.Settle());
  EXPECT_EQ(world.state().image, "quorate:2");
  EXPECT_THAT(world.kube.pvcs, ElementsAre(Key("demo-4"), Key("demo-5"), Key("demo-6")));
}

TEST(LiveRead, IsNeededForWhatCannotBeUndone) {
  EXPECT_TRUE(NeedsLiveRead(Delete{}));
  EXPECT_TRUE(NeedsLiveRead(BootstrapSeed{}));
  EXPECT_TRUE(NeedsLiveRead(World().Next()));
  EXPECT_TRUE(NeedsLiveRead(ChangeMembership{.change = {.action = Action::kRemove}}));
  EXPECT_TRUE(NeedsLiveRead(ChangeMembership{.change = {.action = Action::kPromote}}));
  EXPECT_FALSE(NeedsLiveRead(ChangeMembership{.change = {.action = Action::kAddLearner}}));
  EXPECT_FALSE(NeedsLiveRead(Settled{}));
}

}  // namespace
}  // namespace quorate::plan
