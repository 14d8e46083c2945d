// Voters that had to share a node or zone move apart when there is room. Only the scheduler knows
// whether a node that suits the spec has room, so an attempt may fail; it then changes nothing.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

// Whether Plan reads Observed::eligible_nodes: voters are crowded or being restarted, or a member's
// node is being drained.
bool NeedsEligibleNodes(const WithState& cluster);

// ---- Rules

std::optional<Step> BeginSpread(const Idle& cluster);

}  // namespace quorate::plan
