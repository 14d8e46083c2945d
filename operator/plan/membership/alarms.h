// NOSPACE and CORRUPT. An alarm stops writes until someone clears it, so the operator clears it
// once its cause is gone.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> MoveCorruptLeader(const WithLeader& cluster);
std::optional<Step> ClearAlarms(const WithLeader& cluster);
std::optional<Step> StopOnCorruption(const Idle& cluster);
std::optional<Step> AwaitSpace(const Idle& cluster);

}  // namespace quorate::plan
