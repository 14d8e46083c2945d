// Each new member costs a volume, so after failures in a row the next one is made ever later.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

// A promotion, or the end of the operation, starts the count again.
void CountFailedMember(State& state, Time now, const std::string& cause);

// Why no new member may be made yet.
std::optional<Wait> BackingOff(const Observed& observed);

}  // namespace quorate::plan
