// Begins the operations that bring the number of members to spec.replicas.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> BeginLearnerRemoval(const Idle& cluster);
std::optional<Step> BeginShrink(const Idle& cluster);
std::optional<Step> BeginGrowth(const Idle& cluster);

}  // namespace quorate::plan
