// Restores in place, and how QuorateOperations take their turn.
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

using Restoring = Archived3;

TEST_F(Restoring, TheOldClusterServesUntilTheNewOneIsBootstrapped) {
  const std::string request = world_.AskToRecover(RequestType::kRestore, {.revision = 3});
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
  world_.Run(Data::kSecondsToCopy - 1);
  EXPECT_THAT(world_.ConditionOf("Available"), Is("True", "ReadOnly", request));
  EXPECT_THAT(world_.Status().read_only, HasSubstr(request));
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "Copying", "read 0 MiB"));
  EXPECT_NE(world_.kube.pods.at("demo-4").role, Role::kVoter);

  EXPECT_TRUE(world_.kube.pods.at("demo-4").tentative);

  ASSERT_TRUE(world_.RunUntil("label pod demo-4"));
  EXPECT_FALSE(world_.kube.pods.at("demo-4").tentative);
  for (const char* old : {"demo-1", "demo-2", "demo-3"}) {
    EXPECT_TRUE(world_.group.disks.at(old).fenced) << old;
  }
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRestore);
  EXPECT_EQ(NewOrigin().point.revision, 3);
  EXPECT_EQ(Taken(request).outcome, Outcome::kSucceeded);
  EXPECT_THAT(world_.state().retired, IsEmpty());
}

TEST_F(Restoring, ARestoreThatIsAppliedAgainDoesNothing) {
  world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.Settle());
  const ClusterId id = world_.state().cluster_id;
  world_.kube.requests.back().uid = "again";
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(Taken("again").outcome, Outcome::kRefused);
  EXPECT_EQ(world_.state().cluster_id, id);
  EXPECT_EQ(world_.data.orders.size(), 1);
}

TEST_F(Restoring, ARefusalTouchesNothingAndLeavesNothingBehind) {
  const auto pods = world_.PodUids();
  const std::string request = world_.AskToRecover(RequestType::kRestore, {.revision = 999999});
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(Taken(request).outcome, Outcome::kRefused);
  EXPECT_THAT(Taken(request).message, HasSubstr("outside the archive"));
  ExpectUntouched();
  EXPECT_EQ(world_.PodUids(), pods);
  EXPECT_EQ(world_.kube.pvcs.size(), 3);
  EXPECT_FALSE(world_.kube.secrets.contains("demo-4-tls"));
  EXPECT_THAT(world_.state().retired, IsEmpty());
}

TEST_F(Restoring, ABucketThatStaysDownEndsIt) {
  world_.data.bucket_down = true;
  const std::string request = world_.AskToRecover(RequestType::kRestore);
  world_.Run(kUnreachableFor + 10);
  EXPECT_THAT(Taken(request).message, HasSubstr("the store is down"));
  EXPECT_THAT(world_.events, Not(Contains(Field(&Event::reason, "ReadOnly"))));
  world_.data.bucket_down = false;
  ASSERT_TRUE(world_.Settle());
  ExpectUntouched();
}

TEST_F(Restoring, DeletingTheOperationCancelsItUntilTheDataIsCopied) {
  world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
  world_.kube.requests.clear();
  ASSERT_TRUE(world_.Settle());
  ExpectUntouched();
}

TEST_F(Restoring, ARestoreThatIsDeletedWhileTheClusterIsPausedNeverTakesOver) {
  world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
  world_.Run(1);
  world_.spec().paused = true;
  world_.Run(30);
  world_.kube.requests.clear();
  world_.spec().paused = false;
  ASSERT_TRUE(world_.Settle());
  ExpectUntouched();
}

TEST_F(Restoring, WithoutAnArchiveItIsRefused) {
  world_.spec().backup.reset();
  const std::string request = world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(Taken(request).message, HasSubstr("no spec.backup"));
}

TEST_F(Restoring, TheLiveClusterIsRepairedWhileTheSeedMemberCannotStart) {
  world_.refused = {"start pod demo-4"};
  world_.AskToRecover(RequestType::kRestore);
  world_.Run(2);
  world_.group.Format("demo-2");
  world_.Run(30);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-5"));
}

TEST_F(Restoring, TheLiveClusterIsNeitherResizedNorMovedMeanwhile) {
  world_.data.copies_hang = true;
  world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-4"));
  world_.kube.nodes.at("node2").drain = "is cordoned";
  for (const int replicas : {3, 5, 1}) {
    world_.spec().replicas = replicas;
    world_.Run(20);
    EXPECT_FALSE(world_.state().operation) << replicas;
    EXPECT_THAT(world_.TakeChanges(), IsEmpty()) << replicas;
  }
}

TEST_F(Restoring, ItNeedsNoQuorum) {
  for (const char* node : {"node1", "node2", "node3"}) world_.SetPower(node, false);
  world_.AskToRecover(RequestType::kRestore, {.revision = 3});
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRestore);
}

TEST_F(Restoring, ItTakesThePlaceOfARecoveryThatIsStuck) {
  world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivorThenBackup;
  world_.SetPower("node3", false);
  world_.Destroy("demo-1");
  world_.Destroy("demo-2");
  world_.Run(10);
  const std::string wrong = world_.AskToRecover(RequestType::kRestore, {.revision = 999999});
  world_.Run(10);
  EXPECT_EQ(Taken(wrong).outcome, Outcome::kRefused);
  EXPECT_EQ(world_.Status().operation->kind, OperationKind::kRecoverQuorum);
  world_.AskToRecover(RequestType::kRestore, {.revision = 3});
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRestore);
}

TEST_F(Restoring, AStateThatIsLostMeanwhileIsRebuiltForTheLiveCluster) {
  world_.state().next_number = 10;
  world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-10"));
  world_.ReplaceState(std::nullopt);
  world_.Run(5);
  EXPECT_EQ(world_.state().cluster_id, old_id_);
  EXPECT_EQ(world_.ConditionOf("Available").status, "True");
}

TEST_F(Restoring, OnlyRequestsThatShowTheirOutcomeAreForgotten) {
  std::vector<std::string> requests;
  for (int i = 0; i < 30; ++i) requests.push_back(world_.AskToRecover(RequestType::kRecoverQuorum));
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().requests.size(), 30);
  world_.kube.requests.clear();
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().requests.size(), 10);
}

class BlankAfterHibernation : public Archived3 {
 protected:
  void SetUp() override {
    world_.spec().replicas = 1;
    Archived3::SetUp();
    world_.spec().hibernated = true;
    world_.Run(10);
    ASSERT_THAT(world_.kube.pods, IsEmpty());
    world_.group.Format("demo-1");
    world_.spec().hibernated = false;
  }

  void ExpectSoonDone(const std::string& request) {
    world_.Run(60);
    EXPECT_EQ(Taken(request).outcome, Outcome::kSucceeded) << Taken(request).message;
  }
};

TEST_F(BlankAfterHibernation, QuorumIsLostAtOnce) {
  world_.Run(5);
  EXPECT_EQ(world_.Status().phase, "QuorumLost");
  ASSERT_TRUE(world_.Status().quorum_loss);
  EXPECT_TRUE(world_.Status().quorum_loss->proven);
  ExpectSoonDone(world_.AskToRecover(RequestType::kRecoverQuorum));
}

TEST_F(BlankAfterHibernation, ARestoreThatBeganBeforeTheMemberRespondedGoesOn) {
  ExpectSoonDone(world_.AskToRecover(RequestType::kRestore, {.revision = 3}));
}

TEST_F(Archived3, BackupsCurrentSaysWhyTheArchiveIsBehind) {
  EXPECT_THAT(world_.ConditionOf("BackupsCurrent"), Is("True", "Current", "up to date"));
  world_.data.bucket_down = true;
  world_.Run(1);
  EXPECT_THAT(world_.ConditionOf("BackupsCurrent"), Is("False", "StoreFailing", "store is down"));
  EXPECT_EQ(world_.ConditionOf("Ready").status, "True");
}

TEST_F(Archived3, ABackupThatFailsBlocksNoDrain) {
  world_.data.bucket_down = true;
  world_.Run(120);
  ASSERT_EQ(world_.ConditionOf("BackupsCurrent").status, "False");
  world_.kube.nodes.at("node2").drain = "is cordoned";
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
  EXPECT_TRUE(world_.Evict("demo-3"));
}

TEST_F(Archived3, AChangeOfTheBackupRestartsEveryMember) {
  const auto before = world_.PodUids();
  world_.spec().backup->schedule = "@daily";
  ASSERT_TRUE(world_.Settle());
  for (const auto& [name, uid] : world_.PodUids()) EXPECT_NE(uid, before.at(name));
}

}  // namespace
}  // namespace quorate::plan
