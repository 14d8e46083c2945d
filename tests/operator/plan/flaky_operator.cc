#include "tests/operator/plan/flaky_operator.h"

#include <gtest/gtest.h>

#include "operator/plan/plan.h"
#include "operator/plan/status/status.h"
#include "tests/support/seeds.h"

namespace quorate::plan {
namespace {

constexpr uint64_t kUsualSeeds = 50;

}  // namespace

void FlakyOperator::Pass(const std::function<void(const Step&)>& check) {
  if (world_.Chance(5)) DeliverLateAct();
  if (world_.Chance(80)) cached_ = world_.ReadKubernetes();
  World::Sight sight = world_.Complete(cached_);
  if (stale_nodes) sight.observed.nodes = *stale_nodes;
  Step step = Plan(sight.observed);
  if (NeedsLiveRead(step)) {
    sight = world_.Complete(cached_ = world_.ReadKubernetes());
    step = Plan(sight.observed);
  }
  EXPECT_GE(Summarize(sight.observed, step).conditions.size(), 4);
  world_.CheckRedundancy(step);
  if (check) check(step);

  absl::Status result;
  if (IsAct(step) && world_.Chance(10)) {
    late_.emplace_back(step, sight);
    result = absl::UnavailableError("no answer");
  } else if (IsAct(step)) {
    result = world_.Act(step, sight);
    if (world_.Chance(10)) result = absl::UnavailableError("no answer");
  }
  world_.Remember(step, result);
  if (world_.Chance(20)) world_.RestartOperator();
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
