// Each new member costs a volume, so the operator waits longer after each new member that fails.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// A promotion, or the end of the operation, starts the count again.
void CountFailedMember(State& state, Time now, const std::string& cause);

// Why no new member may be created yet.
std::optional<Wait> BackingOff(const WithState& cluster);

}  // namespace quorate::plan
