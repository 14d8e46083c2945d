#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

using Monitoring = Cluster3;

TEST_F(Monitoring, APodMonitorThatCannotBeMadeIsReportedAndBlocksNoRepair) {
  world_.spec().pod_monitor = true;
  world_.refused.insert("write the PodMonitor");
  world_.Reconcile();
  EXPECT_THAT(world_.ConditionOf("Ready").message, HasSubstr("write the PodMonitor"));

  world_.group.Format("demo-2");
  world_.Run(60);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-3", "demo-4"));
}

}  // namespace
}  // namespace quorate::plan
