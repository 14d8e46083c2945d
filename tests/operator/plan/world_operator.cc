#include "tests/operator/plan/world_operator.h"

#include <gtest/gtest.h>

#include "member/common/base/log.h"
#include "tests/operator/plan/world.h"

namespace quorate::plan {

WorldOperator::WorldOperator(World& world) : world_(world) {
  SetLogLevel(LogLevel::kWarning);
  Restart();
}

void WorldOperator::Restart() {
  ResetLoop([](int) -> Duration { return std::chrono::seconds(1); });
}

bool WorldOperator::Pass(const PassHooks& hooks) {
  hooks_ = &hooks;
  executed_ = false;
  const reconcile::PassResult result = loop().Pass();
  hooks_ = nullptr;
  EXPECT_EQ(result.status, absl::OkStatus());
  if (result.fast_path) ++fast_passes_;
  return executed_;
}

void WorldOperator::InspectMembers(const std::shared_ptr<Observation>& observation) {
  world_.InspectMembers(observation->observed);
}

absl::Status WorldOperator::Execute(const Step& step) {
  executed_ = IsAct(step);
  return hooks_->execute(step, *current());
}

absl::Status WorldOperator::WriteStatus(const Json& status) {
  return world_.WriteStatus(status, *current());
}

void WorldOperator::UpdateDependentStatuses(const model::Status& summary) {
  EXPECT_GE(summary.conditions.size(), 4);
}

WallTime WorldOperator::Wall() const { return world_.kube.now; }

uint64_t WorldOperator::Next() { return world_.random(); }

}  // namespace quorate::plan
