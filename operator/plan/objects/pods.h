// What a member's pod should be: its role, and where it may run.
#pragma once

#include "operator/plan/views.h"

namespace quorate::plan {

// A voter that is dead, or about to be removed or restarted, has no role. Otherwise it would go on
// getting clients, and the PDB would count its pod in place of a real voter's.
Role RoleOf(const WithState& cluster, const Member& member);

StartPod PodFor(const WithState& cluster, const Member& member, const Pvc& pvc);

// A pod's scheduling rules cannot be edited, so a pod that found no node under outdated rules is
// created again.
bool IsMisplaced(const WithState& cluster, const Pod& pod, const Pvc& pvc);

}  // namespace quorate::plan
