// The state's times come from the clocks of whichever nodes the operator has run on.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> CorrectFutureTimes(const WithState& cluster);

}  // namespace quorate::plan
