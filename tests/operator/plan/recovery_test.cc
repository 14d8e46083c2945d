// Lost quorum.
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

class LostQuorum : public Archived3 {
 protected:
  void Destroy(std::initializer_list<const char*> members) {
    for (const char* member : members) world_.SetPower(world_.NodeOf(member), false);
    for (const char* member : members) world_.Destroy(member);
  }

  void Silence(std::initializer_list<const char*> members) {
    for (const char* member : members) world_.SetPower(world_.NodeOf(member), false);
    world_.Run(2);
  }

  // The member misses some writes.
  void Lag(const std::string& member) {
    world_.group.cut_off.insert(member);
    world_.Run(5);
  }

  void Allow(QuorumLossPolicy policy) { world_.spec().quorum_loss = policy; }
};

TEST_F(LostQuorum, ManualReportsAndWaitsForTheCommand) {
  Destroy({"demo-1"});
  Silence({"demo-2"});
  world_.Run(2 * kUnreachableFor);
  ExpectUntouched();

  const QuorumLoss loss = *world_.Status().quorum_loss;
  const Point end = world_.data.End("demo-3");
  EXPECT_THAT(loss.survivors,
              Contains(AllOf(Field(&Survivor::name, "demo-3"), Field(&Survivor::end, end))));
  EXPECT_THAT(loss.lost,
              ElementsAre(Field(&MissingMember::reason, HasSubstr("node1, which is out"))));
  EXPECT_THAT(loss.silent, ElementsAre(Field(&MissingMember::name, "demo-2")));
  EXPECT_FALSE(loss.proven);
  EXPECT_THAT(loss.at_risk, HasSubstr(fmt::format("revision {}", end.revision)));
  EXPECT_EQ(loss.command,
            "kubectl quorate recover demo -n default --cluster-id " + Hex(Raw(old_id_)));

  const std::string request = world_.AskToRecover(RequestType::kRecoverQuorum);
  world_.Run(20);
  EXPECT_EQ(Taken(request).outcome, Outcome::kSucceeded);
  EXPECT_EQ(NewOrigin().point, end);
  EXPECT_THAT(Taken(request).steps, Contains(Field(&RequestStep::action, "Refounded")));
  EXPECT_EQ(world_.VoterNames().size(), 3);
}

TEST_F(LostQuorum, ProofRecoversFromTheSurvivorAndKeepsTheOldPvcs) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Destroy({"demo-1", "demo-2"});
  const Point end = world_.data.End("demo-3");
  world_.Run(2);
  EXPECT_EQ(world_.Status().phase, "Recovering");
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRecoverQuorum);
  EXPECT_EQ(NewOrigin().source, "demo-3");
  EXPECT_EQ(NewOrigin().point, end);
  EXPECT_TRUE(world_.group.disks.at("demo-3").fenced);
  EXPECT_FALSE(world_.kube.secrets.contains("demo-3-tls"));
}

TEST_F(LostQuorum, AClusterThatIsHibernatedWhileItRegrowsShowsSo) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Destroy({"demo-1", "demo-2"});
  ASSERT_TRUE(world_.RunUntil("promote demo-5"));
  EXPECT_EQ(world_.Status().phase, "Recovering");
  world_.spec().hibernated = true;
  world_.Run(kUnreachableFor);
  ASSERT_TRUE(world_.state().operation);
  EXPECT_EQ(world_.Status().phase, "Hibernated");
}

TEST_F(LostQuorum, SilenceIsNoProofHoweverLongItLasts) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  Destroy({"demo-1"});
  Silence({"demo-2"});
  world_.Run(3 * kUnreachableFor);
  ExpectUntouched();
  world_.SetPower("node2", true);
  ASSERT_TRUE(world_.Settle());
  ExpectUntouched();
}

TEST_F(LostQuorum, ADeletedPvcIsNoProofWhileItsPodMayRun) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  world_.group.cut_off = {"demo-3"};
  world_.hidden = {"demo-1", "demo-2"};
  for (const std::string& name : world_.hidden) world_.kube.pvcs.at(name).terminating = true;
  world_.Run(2 * kUnreachableFor);
  EXPECT_EQ(world_.Status().phase, "QuorumLost");
  ExpectUntouched();
}

TEST_F(LostQuorum, BlankAndDamagedDisksAreProof) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  world_.group.Format("demo-1");
  world_.group.disks.at("demo-2").damaged = true;
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRecoverQuorum);
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(LostQuorum, ARemovalThatIsOnlyInALogDecidesWhetherThereIsAQuorum) {
  world_.SetPower("node3", false);
  ASSERT_TRUE(world_.RunUntil("remove demo-3"));
  world_.group.frozen = {"demo-2", "demo-4"};
  world_.Reconcile();
  world_.group.Format("demo-1");
  world_.SetPower("node3", true);
  world_.Run(5);
  EXPECT_EQ(world_.Status().phase, "QuorumLost");
  world_.group.frozen.clear();
  const std::string request = world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(Taken(request).outcome, Outcome::kSucceeded);
}

TEST_F(LostQuorum, APvcThatAppearsDuringTheRecoveryDoesNotHideTheSurvivor) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  world_.state().next_number = 10;
  Destroy({"demo-1", "demo-2"});
  ASSERT_TRUE(world_.RunUntil("fence demo-3"));
  world_.kube.pvcs["demo-7"] = {.uid = world_.NewUid(), .cluster_id = old_id_};
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(LostQuorum, TheArchiveWinsIfItIsNewer) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Lag("demo-3");
  Destroy({"demo-1", "demo-2"});
  world_.group.cut_off.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().kind, OriginKind::kArchive);
  EXPECT_EQ(NewOrigin().point, world_.data.End("demo-1"));
}

TEST_F(LostQuorum, TheArchiveAloneTakesThePolicyThatNamesIt) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Destroy({"demo-1", "demo-2", "demo-3"});
  world_.Run(2 * kUnreachableFor);
  ExpectUntouched();
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRecoverQuorum);
  EXPECT_EQ(NewOrigin().point, world_.data.bucket.ends.at(old_id_));
}

TEST_F(LostQuorum, AnArchiveThatIsRefusedNeverGivesAnEmptyCluster) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  world_.data.refusal = "the key is wrong";
  Destroy({"demo-1", "demo-2", "demo-3"});
  world_.Run(600);
  EXPECT_THAT(world_.ConditionOf("Ready").message, HasSubstr("the key is wrong"));
  EXPECT_EQ(world_.ConditionOf("Available").status, "False");
  EXPECT_LT(world_.data.orders.size(), 12);
  world_.data.refusal.clear();
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRecoverQuorum);
}

TEST_F(LostQuorum, ASilentMemberIsAwaitedBeforeTheArchiveIsUsed) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  world_.data.bucket_down = true;
  world_.Run(5);
  world_.SetPower("node3", false);
  Destroy({"demo-1", "demo-2"});
  world_.data.bucket_down = false;
  world_.Run(kUnreachableFor - 10);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "AwaitingSurvivor", "demo-3"));
  world_.SetPower("node3", true);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

class HaltedRecovery : public LostQuorum, public testing::WithParamInterface<bool Spec::*> {};

TEST_P(HaltedRecovery, AMemberThatWasLeftWithoutAPodIsAwaitedAgain) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  world_.SetPower("node3", false);
  Destroy({"demo-1", "demo-2"});
  world_.Run(20);
  ASSERT_THAT(world_.ConditionOf("Ready"), Is("False", "AwaitingSurvivor", "demo-3"));
  world_.spec().*GetParam() = true;
  world_.Run(2);
  world_.kube.pods.erase("demo-3");
  world_.Run(2 * kUnreachableFor);

  world_.spec().*GetParam() = false;
  world_.Run(kUnreachableFor - 10);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "AwaitingSurvivor", "demo-3"));
  world_.SetPower("node3", true);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

INSTANTIATE_TEST_SUITE_P(By, HaltedRecovery, testing::Values(&Spec::paused, &Spec::hibernated));

TEST_F(LostQuorum, TheCommandEndsTheWaitForASilentMember) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  world_.SetPower("node3", false);
  Destroy({"demo-1", "demo-2"});
  world_.Run(20);
  const std::string request = world_.AskToRecover(RequestType::kRecoverQuorum);
  world_.Run(20);
  EXPECT_EQ(Taken(request).outcome, Outcome::kSucceeded);
  EXPECT_EQ(NewOrigin().kind, OriginKind::kArchive);
}

TEST_F(LostQuorum, ASurvivorThatComesBackDuringTheCopyIsNotPassedOver) {
  world_.data.bucket_down = true;
  world_.Run(5);
  Silence({"demo-1", "demo-2", "demo-3"});
  world_.data.bucket_down = false;
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
  world_.Run(1);
  world_.SetPower("node2", true);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-2");
  EXPECT_FALSE(world_.kube.pvcs.contains("demo-4"));
}

TEST_F(LostQuorum, OfFiveTheNewestLogIsTakenUnlessItIsCorrupt) {
  for (const bool corrupt : {false, true}) {
    World world(9);
    world.spec().replicas = 5;
    world.spec().quorum_loss = QuorumLossPolicy::kFromSurvivor;
    ASSERT_TRUE(world.Settle());
    world.group.cut_off = {"demo-4"};
    world.Run(5);
    for (const char* node : {"node1", "node2", "node3"}) world.SetPower(node, false);
    for (const char* member : {"demo-1", "demo-2", "demo-3"}) world.Destroy(member);
    if (corrupt) world.group.corrupt = {world.group.disks.at("demo-5").id};
    ASSERT_TRUE(world.Settle());
    EXPECT_EQ(world.state().origin->source, corrupt ? "demo-4" : "demo-5");
  }
}

TEST_F(LostQuorum, ASurvivorWhosePodIsGoneIsStartedRetired) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Destroy({"demo-1", "demo-2"});
  ASSERT_TRUE(world_.RunUntil("fence demo-3"));
  world_.kube.pods.at("demo-3").terminating = true;
  world_.Tick();
  world_.Run(1);
  EXPECT_TRUE(world_.kube.pods.at("demo-3").retired);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(LostQuorum, ASurvivorThatABadSpecStoppedStartsUnderTheCorrectedOne) {
  Allow(QuorumLossPolicy::kFromSurvivorThenBackup);
  Destroy({"demo-1", "demo-2"});
  ASSERT_TRUE(world_.RunUntil("fence demo-3"));
  world_.broken_images = {"broken"};
  world_.spec().image = "broken";
  world_.kube.pods.at("demo-3").terminating = true;
  world_.Run(30);
  world_.spec().image = "quorate:1";
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(LostQuorum, ACommandThatCountedOnASurvivorDoesNotSettleForTheArchive) {
  Destroy({"demo-1", "demo-2"});
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.RunUntil("fence demo-3"));
  world_.Destroy("demo-3");
  world_.Run(2 * kUnreachableFor);
  EXPECT_EQ(world_.ConditionOf("Ready").reason, "NoSurvivor");
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().kind, OriginKind::kArchive);
}

TEST_F(LostQuorum, ThePdbHoldsASurvivorBeforeItLosesItsRole) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Destroy({"demo-1", "demo-2"});
  ASSERT_TRUE(world_.RunUntil("label pod demo-3"));
  EXPECT_GT(world_.kube.budget->min_available, 3);
}

TEST_F(LostQuorum, ASurvivorMakesRoomForASeedMemberThatFindsNoNode) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Destroy({"demo-1", "demo-2"});
  world_.full_nodes = {"node3", "node4", "node5"};
  world_.Run(5);
  EXPECT_TRUE(world_.kube.pods.at("demo-3").retired);
  world_.full_nodes.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(LostQuorum, ASeedMemberThatIsLostHalfwayIsReplacedUnderAnotherId) {
  Allow(QuorumLossPolicy::kFromSurvivor);
  Destroy({"demo-1", "demo-2"});
  world_.full_nodes = {"node3"};
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
  world_.Run(1);
  world_.Destroy("demo-4");
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRecoverQuorum);
  ASSERT_EQ(world_.data.orders.size(), 2);
  EXPECT_NE(world_.data.orders[0].cluster_id, world_.data.orders[1].cluster_id);
  EXPECT_EQ(world_.data.orders[1].seed_member.name, "demo-5");
}

TEST_F(LostQuorum, AnOldMemberThatComesBackIsFencedAndHasNoRole) {
  world_.group.cut_off = {"demo-3"};
  world_.hidden = {"demo-1", "demo-2"};
  world_.refused = {"delete pod demo-1"};
  world_.Run(2);
  world_.AskToRecover(RequestType::kRecoverQuorum);
  world_.Run(20);
  EXPECT_EQ(world_.kube.pods.at("demo-1").role, Role::kNone);
  EXPECT_FALSE(world_.group.disks.at("demo-1").fenced);
  world_.hidden.clear();
  world_.Run(1);
  EXPECT_TRUE(world_.group.disks.at("demo-1").fenced);
}

TEST_F(LostQuorum, TheCommandIsRefusedWhileThereIsAQuorumAndNeverRunsLater) {
  const std::string request = world_.AskToRecover(RequestType::kRecoverQuorum);
  world_.Run(1);
  EXPECT_EQ(Taken(request).outcome, Outcome::kRefused);
  Silence({"demo-1", "demo-2"});
  world_.Run(60);
  ExpectUntouched();
}

TEST_F(LostQuorum, TheCommandIsRefusedIfThereIsNothingToRecoverFrom) {
  Silence({"demo-1", "demo-2", "demo-3"});
  world_.spec().backup.reset();
  const std::string request = world_.AskToRecover(RequestType::kRecoverQuorum);
  world_.Run(1);
  EXPECT_THAT(Taken(request).message, HasSubstr("nothing to recover from"));
  EXPECT_THAT(world_.Status().quorum_loss->command, IsEmpty());
  ExpectUntouched();
}

class Recovered : public LostQuorum {
 protected:
  void SetUp() override {
    LostQuorum::SetUp();
    Allow(QuorumLossPolicy::kFromSurvivor);
    world_.group.Format("demo-1");
    world_.group.Format("demo-2");
    ASSERT_TRUE(world_.Settle());
  }

  void LoseAllButRetiredPvcs() {
    world_.kube.pods.clear();
    std::erase_if(world_.kube.pvcs, [](const auto& entry) { return !entry.second.retired; });
    world_.ReplaceState(std::nullopt);
  }
};

TEST_F(Recovered, RetiredPvcsStayOutEvenIfTheStateIsLost) {
  const ClusterId id = world_.state().cluster_id;
  world_.ReplaceState(std::nullopt);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().cluster_id, id);
  EXPECT_THAT(world_.group.running, ElementsAre("demo-4", "demo-5", "demo-6"));
}

TEST_F(Recovered, RetiredPvcsKeepAnEmptyClusterFromBeingBootstrapped) {
  LoseAllButRetiredPvcs();
  world_.spec().backup.reset();
  world_.Run(30);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "EarlierCluster", "demo-1"));
  EXPECT_EQ(world_.state().members.front().name, "demo-4");
}

// As the runbook has it.
TEST_F(Recovered, ARetiredPvcCanBeRecoveredFromAgain) {
  LoseAllButRetiredPvcs();
  world_.kube.pvcs.at("demo-3").retired = false;
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
  EXPECT_EQ(world_.VoterNames().size(), 3);
}

TEST_F(Recovered, DeletingWithTheDataDeletesRetiredPvcsToo) {
  world_.spec().when_deleted = WhenDeleted::kDelete;
  world_.Run(1);
  world_.kube.cluster.deleting = true;
  world_.Run(3);
  EXPECT_THAT(world_.kube.pvcs, IsEmpty());
}

}  // namespace
}  // namespace quorate::plan
