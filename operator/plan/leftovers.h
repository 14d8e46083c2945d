// A state that is lost during a restore leaves the claims of two clusters behind. A restore labels
// the old claims as retired, and fences their members, before it lets a client reach the new
// cluster. So until there is a sign of that, the old cluster has every acknowledged write.
#pragma once

#include <vector>

#include "operator/plan/facts.h"

namespace quorate::plan {

// The oldest claim of the cluster that a rebuilt state is to be for. Null if no claim is left.
const Pvc* FirstPvcOfLiveCluster(const Observed& observed);

// Retires, in a rebuilt `state`, the cluster that this one has replaced, and any founder that never
// replaced this one. It returns their ids. A person decides about the claims of other clusters.
std::vector<ClusterId> RetireLeftovers(State& state, const Observed& observed);

}  // namespace quorate::plan
