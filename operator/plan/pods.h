// What a member's pod should be: its role, and where it may run.
#pragma once

#include "operator/plan/facts.h"

namespace quorate::plan {

// A voter that is dead, or about to be removed or restarted, has no role. Otherwise it would go on
// getting clients, and its pod would count for the budget in place of a real voter's.
Role RoleOf(const Observed& observed, const Member& member);

StartPod PodFor(const Observed& observed, const Member& member, const Pvc& pvc);

// A pod's rules cannot be edited, so one that found no node under outdated rules is made anew.
bool IsMisplaced(const Observed& observed, const Pod& pod, const Pvc& pvc);

}  // namespace quorate::plan
