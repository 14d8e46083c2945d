// The PodMonitor of spec.monitoring.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> EnsurePodMonitor(const WithState& cluster);

}  // namespace quorate::plan
