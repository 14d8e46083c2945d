#include "operator/plan/backups.h"

#include "operator/plan/plan.h"
#include "operator/plan/status/status.h"
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

class QuorateBackups : public Cluster3 {
 protected:
  void SetUp() override {
    world_.spec().backup = Backup{{.bucket = "b"}};
    Cluster3::SetUp();
  }

  void Create() { world_.kube.backups = {{"first", "uid-1"}, {"second", "uid-2"}}; }
  ServeBackups Work() { return std::get<ServeBackups>(world_.Next()); }

  static auto Phase(const char* phase, const char* message) {
    return AllOf(Field(&BackupPhase::phase, phase),
                 Field(&BackupPhase::message, HasSubstr(message)));
  }
};

TEST_F(QuorateBackups, TheOldestGoesFirstAndTheClusterStaysHealthy) {
  Create();
  EXPECT_EQ(Work().snapshot.value().backup.uid, "uid-1");
  EXPECT_EQ(Work().snapshot.value().leader, "demo-1");
  EXPECT_THAT(Work().phases, ElementsAre(Phase("Pending", "first goes first")));
  EXPECT_EQ(world_.Status().phase, "Healthy");
}

TEST_F(QuorateBackups, AreServedWhileThePlanWaitsAndLeaveItsMessage) {
  world_.SetPower("node3", false);
  world_.Run(5);
  const std::vector<Condition> conditions = world_.Status().conditions;
  Create();
  EXPECT_TRUE(Work().wait);
  EXPECT_TRUE(Work().snapshot);
  EXPECT_EQ(world_.Status().conditions, conditions);
}

TEST_F(QuorateBackups, NeverDelayARepair) {
  Create();
  world_.kube.pods.erase("demo-3");
  EXPECT_TRUE(IsAct(world_.Next()));
}

TEST_F(QuorateBackups, StayPendingWhileTheClusterIsPaused) {
  Create();
  world_.spec().paused = true;
  EXPECT_FALSE(Work().snapshot);
  EXPECT_THAT(Work().phases, ElementsAre(Phase("Pending", "paused"), Phase("Pending", "paused")));
}

}  // namespace
}  // namespace quorate::plan
