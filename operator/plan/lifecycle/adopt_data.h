// A new resource takes over the data that an earlier resource left, unless its spec.bootstrap asks
// for other data. The cluster would then become Ready without the restore that was asked for.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

// Set if spec.bootstrap conflicts with the retained data. No member is started then.
std::optional<Wait> BootstrapConflict(const WithState& cluster);

// ---- Rules

std::optional<Step> TakeOverData(const WithState& cluster);

}  // namespace quorate::plan
