// The QuorateOperations that name a member.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> ReplaceOnRequest(const Idle& cluster);
std::optional<Step> MoveLeaderOnRequest(const Idle& cluster);

}  // namespace quorate::plan
