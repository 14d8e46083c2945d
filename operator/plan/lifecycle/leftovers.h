// If the state is lost during a restore, the PVCs of two clusters remain. A restore labels the old
// PVCs as retired, and fences their members, before it lets a client reach the new cluster. So
// until there is a sign of that, the old cluster has every acknowledged write.
#pragma once

#include <vector>

#include "operator/plan/views.h"

namespace quorate::plan {

// The oldest PVC of the cluster that a rebuilt state is to be for. Null if no PVC is left.
const Pvc* FirstPvcOfLiveCluster(const Observed& observed);

// In a rebuilt `state`, retires the cluster that the live cluster has replaced, and any seed member
// that never took over. Returns their cluster ids. A person decides about the PVCs of other
// clusters.
std::vector<ClusterId> RetireLeftovers(State& state, const Observed& observed);

}  // namespace quorate::plan
