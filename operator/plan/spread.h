#pragma once

#include "operator/plan/facts.h"

namespace quorate::plan {

// Whether Plan reads Observed::open_nodes: voters are crowded or being restarted, or a member's
// node is being drained. It needs a state.
bool NeedsOpenNodes(const Observed& observed);

}  // namespace quorate::plan
