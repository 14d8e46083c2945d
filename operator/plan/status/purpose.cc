#include "operator/plan/status/purpose.h"

#include <fmt/core.h>

namespace quorate::plan {

std::string DescribePurpose(const Observed& observed, const Step& step) {
  const auto* save = std::get_if<SaveState>(&step);
  if (save == nullptr) return Describe(step);
  const State& after = save->state;
  if (!observed.state) return after.bootstrapped ? "take over the PVCs" : "create the cluster";
  const State& before = *observed.state;
  if (after.recovery && !before.recovery) {
    return fmt::format("begin a recovery ({})", after.recovery->reason);
  }
  if (after.operation && !before.operation) {
    return fmt::format("begin {} ({})", Name(after.operation->kind), after.operation->reason);
  }
  if (before.operation && !after.operation) return "finish";
  if (after.operation || after.recovery) return "take the next step";
  return "record a change in ConfigMap " + StateName(observed.cluster);
}

}  // namespace quorate::plan
