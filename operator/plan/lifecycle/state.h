// Creates the ConfigMap NAME-state, or rebuilds it from the PVCs: the data may outlive both the
// resource and the state.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

// The PVC is not of the cluster that the state names, or there is no state.
bool IsStray(const Observed& observed, const Pvc& pvc);

// ---- Rules

std::optional<Step> AwaitRestoredData(const Observed& observed);
std::optional<Step> StopOnUnreadableState(const Observed& observed);
std::optional<Step> AdoptPvcs(const WithState& cluster);
std::optional<Step> StopOnStrayPvc(const WithState& cluster);

// The step for a cluster that has no state: a new state, a rebuilt one, or a wait.
Step CreateState(const WithoutState& cluster);

}  // namespace quorate::plan
