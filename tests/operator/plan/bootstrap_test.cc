// spec.bootstrap, and the signs of an earlier cluster.
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

class Founding : public testing::Test {
 protected:
  void ArchiveEarlierCluster() { world_.data.bucket.ends[ClusterId{0xabc}] = {.revision = 70}; }
  Bootstrap& bootstrap() { return world_.spec().bootstrap; }

  World world_;
};

TEST_F(Founding, NoEmptyClusterStartsOnAnArchive) {
  ArchiveEarlierCluster();
  world_.spec().backup = Backup{kStore};
  world_.Run(60);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "ArchiveExists", "cluster abc"));
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  world_.spec().backup->storage.prefix = "another";
  ASSERT_TRUE(world_.Settle());
  EXPECT_FALSE(world_.state().origin);
}

TEST_F(Founding, TheOriginalSourceIsNotImportedBesideItsArchive) {
  ArchiveEarlierCluster();
  world_.spec().backup = Backup{kStore};
  bootstrap().etcd = {.endpoints = {"http://old:2379"}};
  world_.Run(60);
  EXPECT_EQ(world_.ConditionOf("Ready").reason, "ArchiveExists");
  EXPECT_THAT(world_.data.orders, IsEmpty());
}

TEST_F(Founding, ABucketThatIsDownIsNotTakenForEmpty) {
  ArchiveEarlierCluster();
  world_.data.bucket_down = true;
  bootstrap().archive = {.storage = kStore, .create_if_empty = true};
  world_.Run(60);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "StepFailed", "the store is down"));
  world_.data.bucket_down = false;
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().origin->point.revision, 70);
  EXPECT_TRUE(world_.state().inherits_accounts);
}

TEST_F(Founding, AnEmptyArchiveGivesAnEmptyClusterOnlyIfThatWasAllowed) {
  world_.spec().backup = Backup{kStore};
  bootstrap().archive = {.storage = kStore};
  world_.Run(20);
  EXPECT_THAT(world_.ConditionOf("Ready").message, HasSubstr("there is no archive"));
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  bootstrap().archive->create_if_empty = true;
  ASSERT_TRUE(world_.Settle());
  EXPECT_FALSE(world_.state().origin);
}

TEST_F(Founding, AnEditOfTheSpecEndsThePauseAfterARefusal) {
  ArchiveEarlierCluster();
  bootstrap().archive = {.storage = kStore, .point = {.revision = 71}};
  world_.Run(400);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "SourceRefused", "outside the archive"));
  bootstrap().archive->point.revision = 60;
  ++world_.kube.cluster.generation;
  world_.Run(Data::kSecondsToCopy + 2);
  EXPECT_EQ(world_.state().origin->point.revision, 60);
}

TEST_F(Founding, TheBootstrapIsNotReadAgain) {
  ASSERT_TRUE(world_.Settle());
  const auto pods = world_.PodUids();
  bootstrap().snapshot = {.pvc = "old", .path = "etcd.db"};
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.data.orders, IsEmpty());
  EXPECT_EQ(world_.PodUids(), pods);
}

TEST_F(Founding, ANamedPointIsNeverAnsweredWithAnEmptyCluster) {
  bootstrap().archive = {.storage = kStore, .point = {.timeline = "typo"}, .create_if_empty = true};
  world_.Run(60);
  EXPECT_THAT(world_.ConditionOf("Ready").message, HasSubstr("there is no archive"));
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

class RetainedData : public Founding {
 protected:
  void SetUp() override {
    ArchiveEarlierCluster();
    bootstrap().archive = {.storage = kStore, .point = {.revision = 60}};
    ASSERT_TRUE(world_.Settle());
    id_ = world_.state().cluster_id;
  }

  void CreateAgain() {
    world_.kube.pods.clear();
    world_.kube.cluster.uid = world_.NewUid();
  }

  void ExpectHeld() {
    world_.Run(30);
    EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "RetainedData", "remove spec.bootstrap"));
    EXPECT_THAT(world_.kube.pods, IsEmpty());
    EXPECT_FALSE(world_.Status().quorum_loss);
  }

  void ExpectTakenOver() {
    ASSERT_TRUE(world_.Settle());
    EXPECT_EQ(world_.state().cluster_id, id_);
  }

  ClusterId id_{};
};

TEST_F(RetainedData, IsNotMistakenForAnotherSource) {
  CreateAgain();
  for (const Bootstrap& other :
       {Bootstrap{.archive = FromArchive{.storage = kStore, .point = {.revision = 50}}},
        Bootstrap{.archive = FromArchive{.storage = kStore, .point = {.timeline = "other"}}},
        Bootstrap{.snapshot = FromSnapshot{.pvc = "old", .path = "etcd.db"}},
        Bootstrap{.etcd = FromEtcd{.endpoints = {"http://old:2379"}}}}) {
    bootstrap() = other;
    ExpectHeld();
  }
  bootstrap() = {};
  ExpectTakenOver();
}

TEST_F(RetainedData, IsRetiredAsTheMessageSays) {
  CreateAgain();
  bootstrap().archive->point.revision = 50;
  ExpectHeld();
  for (auto& [name, pvc] : world_.kube.pvcs) pvc.retired = true;
  world_.ReplaceState(std::nullopt);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().origin->point.revision, 50);
  EXPECT_EQ(world_.Status().retired_pvcs.size(), 3);
}

TEST_F(RetainedData, IsTakenOverByTheManifestThatMadeItWithOrWithoutTheState) {
  CreateAgain();
  ExpectTakenOver();
  CreateAgain();
  world_.ReplaceState(std::nullopt);
  ExpectTakenOver();
  CreateAgain();
  bootstrap().archive->point = {};
  ExpectTakenOver();
}

TEST_F(RetainedData, IsKnownByItsPvcsIfTheStateIsLostToo) {
  CreateAgain();
  world_.ReplaceState(std::nullopt);
  bootstrap().archive->point.revision = 50;
  ExpectHeld();
}

TEST_F(RetainedData, ARunningClusterGoesOnIfItsStateIsLost) {
  bootstrap().archive->point.revision = 50;
  world_.ReplaceState(std::nullopt);
  ExpectTakenOver();
}

TEST_F(RetainedData, IsKnownByItsOriginInAStateOfTheFirstVersion) {
  world_.state().bootstrap_source.reset();
  world_.state().resource_uid.clear();
  CreateAgain();
  bootstrap().archive->point.revision = 50;
  ExpectHeld();
  bootstrap().archive->point.revision = 60;
  ExpectTakenOver();
}

TEST_F(Founding, OnlyTheSeedMemberMountsTheSnapshotAndLetsGoBeforeItServes) {
  bootstrap().snapshot = {.pvc = "old", .path = "etcd.db"};
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-1"));
  EXPECT_THAT(world_.kube.pods, ElementsAre(Key("demo-1")));
  EXPECT_EQ(world_.kube.pods.at("demo-1").source_pvc, "old");
  ASSERT_TRUE(world_.RunUntil("label pod demo-1"));
  EXPECT_EQ(world_.kube.pods.at("demo-1").source_pvc, "");
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().origin->kind, OriginKind::kSnapshot);
}

TEST_F(Founding, ASeedMemberThatIsLostHalfwayIsReplaced) {
  bootstrap().etcd = {.endpoints = {"http://old:2379"}};
  ASSERT_TRUE(world_.RunUntil("copy the data to demo-1"));
  world_.Run(1);
  world_.Destroy("demo-1");
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-2", "demo-3", "demo-4"));
  EXPECT_EQ(world_.state().origin->kind, OriginKind::kEtcd);
}

TEST_F(Founding, ImportedLeasesStartOnceTheClusterHasAllItsVoters) {
  bootstrap().etcd = {.endpoints = {"http://old:2379"}};
  ASSERT_TRUE(world_.RunUntil("start the imported leases"));
  EXPECT_EQ(world_.VoterNames().size(), 3);
  EXPECT_EQ(world_.ConditionOf("Ready").status, "False");
  ASSERT_TRUE(world_.Settle());
  EXPECT_FALSE(world_.data.leases_held);
}

TEST_F(Founding, AChangeOfTheSourceIsStillReportedOnceItIsShutDown) {
  bootstrap().etcd = {.endpoints = {"http://old:2379"}};
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.ConditionOf("SourceUnchanged").status, "Unknown");
  world_.kube.source.revision = 500;
  EXPECT_THAT(world_.ConditionOf("SourceUnchanged"), Is("True", "Unchanged", "500"));
  world_.kube.source.revision = 502;
  world_.Run(1);
  world_.kube.source = {.error = "it does not respond"};
  EXPECT_THAT(world_.ConditionOf("SourceUnchanged"), Is("False", "SourceChanged", "502"));
}

}  // namespace
}  // namespace quorate::plan
