// Members whose disks hang, and members whose disks may hold the only copy of some writes.
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

class Disks : public Archived3 {
 protected:
  Group::Disk& DiskOf(const std::string& member) { return world_.group.disks.at(member); }

  void ExpectKept(const std::string& name, const std::string& label) {
    ASSERT_TRUE(world_.kube.pvcs.contains(name));
    EXPECT_FALSE(world_.kube.pvcs.at(name).terminating);
    EXPECT_EQ(world_.kube.pvcs.at(name).kept, label);
  }

  // Nobody hears from it until it has been replaced.
  void WriteOff(const std::string& member) {
    world_.SetPower(world_.NodeOf(member), false);
    world_.Run(kUnreachableFor + 30);
    ASSERT_FALSE(world_.VoterNames().contains(member));
  }

  void DestroyTwo() {
    world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivorThenBackup;
    for (const char* node : {"node1", "node2"}) world_.SetPower(node, false);
    for (const char* member : {"demo-1", "demo-2"}) world_.Destroy(member);
  }
};

TEST_F(Disks, AStalledMemberIsUnhealthyAndLeavesThePdbAtOnce) {
  world_.group.stalled = {"demo-2"};
  world_.Reconcile();
  ASSERT_TRUE(world_.kube.pods.at("demo-2").ready);
  EXPECT_FALSE(world_.Evict("demo-3"));
  const model::Status status = world_.Status();
  EXPECT_EQ(status.phase, "Degraded");
  EXPECT_EQ(status.ready_replicas, 2);
  EXPECT_THAT(status.members.at(1).problem, HasSubstr("stalled"));
  EXPECT_THAT(world_.ConditionOf("Ready"),
              Is("False", "MemberUnhealthy", "the disk of demo-2 is stalled"));
  EXPECT_THAT(world_.ConditionOf("Redundant"), Is("False", "VotersDown", "2 of 3"));

  world_.Run(kUnreachableFor - 5);
  world_.group.stalled.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  EXPECT_EQ(world_.kube.pods.at("demo-2").role, Role::kVoter);
}

TEST_F(Disks, AStalledMemberIsReplacedInTimeAndIsNotRestartedMeanwhile) {
  const std::string pod = world_.kube.pods.at("demo-1").uid;
  world_.group.stalled = {"demo-1"};
  world_.spec().config.log_level = "debug";
  world_.Run(kUnreachableFor - 5);
  EXPECT_EQ(world_.kube.pods.at("demo-1").uid, pod);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-2", "demo-3", "demo-4"));
  EXPECT_THAT(world_.state().history,
              Contains(Field(&Operation::reason, HasSubstr("the disk of demo-1 is stalled"))));
}

TEST_F(Disks, AStalledMajorityIsLeftAloneAndComesBack) {
  world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivorThenBackup;
  const ByName<std::string> pods = world_.PodUids();
  for (const char* member : {"demo-1", "demo-2", "demo-3"}) {
    world_.group.stalled.insert(member);
    if (world_.group.stalled.size() == 1) continue;
    world_.Run(2 * kUnreachableFor);
    EXPECT_THAT(world_.ConditionOf("Available"), Is("False", "QuorumLost", "comes back by itself"));
    EXPECT_FALSE(world_.Status().quorum_loss->proven);
    ExpectUntouched();
  }
  world_.group.stalled.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.PodUids(), pods);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
}

TEST_F(Disks, APersonMayRecoverWithoutAStalledMajority) {
  world_.group.stalled = {"demo-1", "demo-2"};
  world_.Run(5);
  world_.AskToRecover(RequestType::kRecoverQuorum);
  world_.Run(60);
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(Disks, APolicyWaitsForAStalledSurvivor) {
  world_.group.stalled = {"demo-3"};
  DestroyTwo();
  world_.Run(2 * kUnreachableFor);
  ExpectUntouched();
  EXPECT_THAT(world_.Status().quorum_loss->at_risk, HasSubstr("the disk of demo-3 is stalled"));
  world_.group.stalled.clear();
  world_.Run(60);
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(Disks, ADivergedMemberIsReplacedAtOnceAndItsPvcIsKept) {
  DiskOf("demo-2").diverged = true;
  world_.Run(30);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
  EXPECT_EQ(world_.group.running, world_.VoterNames());
  ExpectKept("demo-2", "diverged");

  const std::string command = "quorate snapshot save --data-dir /var/lib/quorate/data demo-2.db";
  EXPECT_THAT(world_.events.front().message,
              AllOf(HasSubstr("demo-2 has diverged: its log has"), HasSubstr(command)));
  const model::Status status = world_.Status();
  EXPECT_EQ(status.phase, "Healthy");
  EXPECT_THAT(status.kept_pvcs, ElementsAre(Field(&KeptPvc::command, command)));
  EXPECT_THAT(status.retired_pvcs, IsEmpty());
}

TEST_F(Disks, NothingIsRemovedWhileThePvcCannotBeLabelled) {
  world_.refused = {"label PVC demo-2 as kept"};
  DiskOf("demo-2").diverged = true;
  world_.Run(30);
  EXPECT_THAT(world_.TakeChanges(), IsEmpty());
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "StepFailed", "label PVC demo-2"));
}

TEST_F(Disks, AKeptPvcSurvivesALostStateARestoreAndTheResource) {
  DiskOf("demo-2").diverged = true;
  ASSERT_TRUE(world_.RunUntil("retire PVC demo-2"));
  world_.hidden = {"demo-2"};
  world_.ReplaceState(std::nullopt);
  ASSERT_TRUE(world_.Settle());
  ExpectKept("demo-2", "diverged");

  world_.AskToRecover(RequestType::kRestore);
  ASSERT_TRUE(world_.Settle());
  ASSERT_NE(world_.state().cluster_id, old_id_);
  ExpectKept("demo-2", "diverged");

  world_.spec().when_deleted = WhenDeleted::kDelete;
  world_.Run(1);
  world_.kube.cluster.deleting = true;
  world_.Run(10);
  EXPECT_FALSE(world_.kube.cluster.has_finalizer);
  EXPECT_THAT(world_.kube.pvcs, ElementsAre(Key("demo-2")));
}

TEST_F(Disks, ThePvcOfAMemberThatCorruptNamesIsKept) {
  world_.group.corrupt = {DiskOf("demo-3").id};
  ASSERT_TRUE(world_.Settle());
  EXPECT_FALSE(world_.VoterNames().contains("demo-3"));
  ExpectKept("demo-3", "corrupt");
}

TEST_F(Disks, ThePvcOfAMemberThatAPersonReplacesUnderAnAlarmThatNamesNobodyIsKept) {
  world_.group.corrupt = {MemberId{}};
  Ask(RequestType::kReplaceMember, "demo-3");
  world_.Run(30);
  world_.group.corrupt.clear();
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.Status().kept_pvcs, ElementsAre(Field(&KeptPvc::name, "demo-3")));
}

TEST_F(Disks, AMemberThatIsFoundDivergedOnlyAfterItsRemovalKeepsItsPvc) {
  DiskOf("demo-2").diverged = true;
  WriteOff("demo-2");
  EXPECT_EQ(world_.Status().phase, "Healthy");
  EXPECT_THAT(world_.Status().kept_pvcs, ElementsAre(Field(&KeptPvc::reason, "unexamined")));
  world_.SetPower("node2", true);
  world_.Run(10);
  ExpectKept("demo-2", "diverged");
  EXPECT_FALSE(world_.kube.pods.contains("demo-2"));
}

TEST_F(Disks, AMemberThatHasNotDivergedLosesItsPvcOnceItHasResponded) {
  WriteOff("demo-2");
  world_.hidden = {"demo-2"};
  world_.SetPower("node2", true);
  world_.Run(2 * kUnreachableFor);
  EXPECT_TRUE(world_.kube.pods.at("demo-2").retired);
  ExpectKept("demo-2", "");
  world_.hidden.clear();
  world_.Run(10);
  EXPECT_FALSE(world_.kube.pvcs.contains("demo-2"));
  EXPECT_EQ(world_.state().members.size(), 3);
}

TEST_F(Disks, ARetiredPvcIsAWayToReplaceAMemberAndKeepItsData) {
  world_.kube.pvcs.at("demo-2").retired = true;
  world_.Run(30);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
  EXPECT_THAT(world_.Status().retired_pvcs, ElementsAre("demo-2"));
}

TEST_F(Disks, HibernationWaitsWhileItWouldDestroyTheOnlyCopy) {
  Scale(1);
  world_.kube.pvcs.at("demo-1").terminating = true;
  world_.spec().hibernated = true;
  world_.Run(30);
  EXPECT_EQ(world_.Status().phase, "Hibernated");
  world_.spec().hibernated = false;
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-4"));
}

TEST_F(Disks, APvcThatAppearsDuringARecoveryIsRetiredAndTheSurvivorRunsOn) {
  DestroyTwo();
  ASSERT_TRUE(world_.RunUntil("write PVC demo-4"));
  world_.kube.pvcs["demo-9"] = {.uid = "late", .cluster_id = old_id_, .member_id = MemberId{9}};
  world_.Reconcile();
  EXPECT_TRUE(IsFencedOff(world_.state()));
  EXPECT_FALSE(world_.kube.pods.at("demo-3").terminating);
  world_.Run(60);
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(Disks, NoPolicyRecoversPastADivergedMember) {
  DiskOf("demo-3").diverged = true;
  DestroyTwo();
  world_.Run(2 * kUnreachableFor);
  ExpectUntouched();
  EXPECT_THAT(world_.Status().quorum_loss->at_risk,
              HasSubstr("no policy starts a recovery: demo-3 has diverged"));
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().kind, OriginKind::kArchive);
  ExpectKept("demo-3", "diverged");
}

TEST_F(Disks, NoPolicyRecoversFromASurvivorInDoubt) {
  DestroyTwo();
  DiskOf("demo-3").doubt = LogIndex{900};
  world_.Run(2 * kUnreachableFor);
  ExpectUntouched();
  EXPECT_THAT(world_.Status().quorum_loss->at_risk, HasSubstr("entries up to index 900"));
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(Disks, ARecoveryThatMeetsADivergedMemberOnItsWayWaitsForAPerson) {
  DiskOf("demo-3").diverged = true;
  world_.hidden = {"demo-3"};
  DestroyTwo();
  world_.Run(20);
  ASSERT_TRUE(world_.state().recovery);
  world_.hidden.clear();
  world_.Run(2 * kUnreachableFor);
  EXPECT_EQ(world_.state().cluster_id, old_id_);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "AwaitingRequest", "demo-3 has diverged"));
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_NE(world_.state().cluster_id, old_id_);
  ExpectKept("demo-3", "diverged");
}

}  // namespace
}  // namespace quorate::plan
