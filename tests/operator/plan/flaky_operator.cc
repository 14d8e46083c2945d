#include "tests/operator/plan/flaky_operator.h"

#include <gtest/gtest.h>

#include "operator/plan/status/status.h"
#include "tests/support/seeds.h"

namespace quorate::plan {
namespace {

constexpr uint64_t kUsualSeeds = 50;

}  // namespace

void FlakyOperator::Pass(const std::function<void(const Step&)>& check) {
  if (world_.Chance(5)) DeliverLateAct();
  if (world_.Chance(80)) cached_ = world_.ReadKubernetes();
  world_.Pass({.read = [this](reconcile::ReadFrom source) { return Read(source); },
               .execute =
                   [&](const Step& step, const World::Observation& observation) {
                     world_.CheckRedundancy(step);
                     if (check) check(step);
                     return Execute(step, observation);
                   }});
  if (world_.Chance(20)) world_.RestartOperator();
}

World::Observation FlakyOperator::Read(reconcile::ReadFrom source) {
  if (source == reconcile::ReadFrom::kApiServer) return cached_ = world_.ReadKubernetes();
  World::Observation observation = cached_;
  if (stale_nodes) observation.observed.nodes = *stale_nodes;
  return observation;
}

absl::Status FlakyOperator::Execute(const Step& step, const World::Observation& observation) {
  if (world_.Chance(10)) {
    late_.emplace_back(step, observation);
    return absl::UnavailableError("no response");
  }
  absl::Status result = world_.Act(step, observation);
  return world_.Chance(10) ? absl::UnavailableError("no response") : result;
}

void FlakyOperator::DeliverLateActs() {
  while (!late_.empty()) DeliverLateAct();
}

void FlakyOperator::DeliverLateAct() {
  if (late_.empty()) return;
  world_.Act(late_.front().first, late_.front().second).IgnoreError();
  late_.pop_front();
}

bool ForEachSeed(const std::function<void(uint64_t)>& run) {
  const uint64_t only = FromEnvironment("QUORATE_SEED", 0);
  const uint64_t last = only != 0 ? only : FromEnvironment("QUORATE_SEEDS", kUsualSeeds);
  for (uint64_t seed = std::max<uint64_t>(only, 1); seed <= last; ++seed) {
    SCOPED_TRACE(fmt::format("replay with QUORATE_SEED={}", seed));
    run(seed);
    if (testing::Test::HasFailure()) return false;
  }
  return only == 0 && last >= kUsualSeeds;
}

}  // namespace quorate::plan
