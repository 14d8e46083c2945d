#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <string>

namespace quorate::model {

// Identifies a step across its retries. It holds the step's kind and target, but not what may
// differ between attempts, such as the leader to call or the state to save.
struct StepKey {
  size_t kind = 0;  // The index in Step.
  int variant = 0;  // Tells apart the actions of one kind, such as promote and remove.
  std::array<std::string, 3> target;

  auto operator<=>(const StepKey&) const = default;
};

}  // namespace quorate::model
