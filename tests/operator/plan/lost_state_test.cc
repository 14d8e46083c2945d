// The state is lost in the middle of a restore.
#include "operator/model/json_fields.h"
#include "operator/model/lost_request.h"
#include "operator/model/request_json.h"
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

class LostState : public Archived3 {
 protected:
  void RestoreUntil(const std::string& step) {
    const std::string uid = world_.AskToRecover(RequestType::kRestore, {.revision = 3});
    ASSERT_TRUE(world_.RunUntil(step));
    operation_ = {{"metadata", {{"name", uid}, {"uid", uid}}},
                  {"spec", {{"type", "Restore"}, {"clusterID", Hex(Raw(old_id_))}}}};
    EXPECT_FALSE(IsLostRequest(operation_, Look()));
    operation_["status"] = WriteRequestStatus(Taken(uid), "", operation_, world_.kube.now);
    EXPECT_FALSE(IsLostRequest(operation_, Look()));
  }

  // Plan is not shown an operation that is lost.
  void LoseState() {
    world_.ReplaceState(std::nullopt);
    ASSERT_TRUE(IsLostRequest(operation_, Look()));
    EXPECT_EQ(WriteLostRequestStatus(operation_, Look()), operation_["status"]);
    world_.kube.requests.clear();
  }

  void ExpectFailed(const std::string& effect) {
    ASSERT_TRUE(IsLostRequest(operation_, Look()));
    const Json status = WriteLostRequestStatus(operation_, Look());
    EXPECT_EQ(TextAt(status, "/phase"), "Failed");
    EXPECT_THAT(TextAt(status, "/message"), HasSubstr(effect));
  }

  void ExpectOldClusterGoesOn() {
    ASSERT_TRUE(world_.Settle());
    EXPECT_EQ(world_.state().cluster_id, old_id_);
    EXPECT_EQ(world_.data.read_only, "");
    EXPECT_THAT(world_.Status().retired_pvcs, ElementsAre("demo-4"));
    EXPECT_THAT(world_.group.running, ElementsAre("demo-1", "demo-2", "demo-3"));
    EXPECT_FALSE(world_.kube.secrets.contains("demo-4-tls"));
    ExpectFailed("the data was not replaced");
  }

  void ExpectNewClusterGoesOn() {
    ASSERT_TRUE(world_.Settle());
    EXPECT_EQ(world_.state().cluster_id, world_.kube.pvcs.at("demo-4").cluster_id);
    EXPECT_THAT(world_.Status().retired_pvcs, ElementsAre("demo-1", "demo-2", "demo-3"));
    for (const char* old : {"demo-1", "demo-2", "demo-3"}) {
      EXPECT_TRUE(world_.group.disks.at(old).fenced) << old;
    }
    ExpectFailed("the data may have been replaced");
  }

  static std::string Retiring(const std::string& pvc) { return Describe(RetirePvc{pvc}); }
  Observed Look() { return world_.Complete(world_.ReadKubernetes()).observed; }

  Json operation_;
};

TEST_F(LostState, BeforeTheSeedMemberHasAPodItsPvcIsRetired) {
  RestoreUntil("start pod demo-4");
  LoseState();
  ExpectOldClusterGoesOn();
}

TEST_F(LostState, DuringTheCopyTheOldClusterGoesOnAndIsRepaired) {
  RestoreUntil("copy the data to demo-4");
  world_.Run(1);
  LoseState();
  ExpectOldClusterGoesOn();
  world_.group.Format("demo-2");
  ASSERT_TRUE(world_.Settle());
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-5"));
}

TEST_F(LostState, APvcThatWasRetiredEarlierIsNoSignOfTheSwitch) {
  world_.kube.pvcs["demo-0"] = {.uid = "old", .cluster_id = old_id_, .retired = true};
  RestoreUntil("copy the data to demo-4");
  LoseState();
  world_.Run(2);
  EXPECT_EQ(world_.state().cluster_id, old_id_);
}

TEST_F(LostState, BeforeAnOldPvcIsRetiredTheOldClusterIsChosen) {
  RestoreUntil(Retiring("demo-1"));
  LoseState();
  EXPECT_EQ(std::get<SaveState>(world_.Next()).state.cluster_id, old_id_);
}

TEST_F(LostState, OnceAnOldPvcIsRetiredTheNewClusterGoesOn) {
  RestoreUntil(Retiring("demo-2"));
  LoseState();
  ExpectNewClusterGoesOn();
}

TEST_F(LostState, AClusterThatHasClientsIsChosenEvenIfNoOldPvcIsLabelled) {
  world_.refused = {Retiring("demo-1"), Retiring("demo-2"), Retiring("demo-3")};
  RestoreUntil("label pod demo-4");
  world_.Run(1);
  LoseState();
  world_.refused.clear();
  ExpectNewClusterGoesOn();
}

TEST_F(LostState, TheRebuiltStateReportsNoLostQuorum) {
  world_.ReplaceState(std::nullopt);
  world_.ReplaceState(std::get<SaveState>(world_.Next()).state);
  EXPECT_EQ(world_.ConditionOf("Available").status, "True");
}

TEST_F(LostState, TheAdviceOnTwoCompleteClustersLeadsToTheOther) {
  for (const char* name : {"demo-8", "demo-9"}) {
    world_.kube.pvcs[name] = {.uid = name, .cluster_id = ClusterId{0xabc}};
  }
  world_.ReplaceState(std::nullopt);
  world_.Run(2);
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "EarlierCluster", "go on with cluster abc"));
  for (auto& [name, pvc] : world_.kube.pvcs) pvc.retired = pvc.cluster_id == old_id_;
  world_.ReplaceState(std::nullopt);
  EXPECT_EQ(std::get<SaveState>(world_.Next()).state.cluster_id, ClusterId{0xabc});
}

}  // namespace
}  // namespace quorate::plan
