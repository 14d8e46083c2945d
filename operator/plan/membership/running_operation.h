// Whether the running operation still makes sense, and which new members it needs. Every operation
// has the same shape: some new members become voters, and they may replace one voter.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> CancelOperation(const Busy& cluster);
std::optional<Step> DismissNewMember(const Busy& cluster);
std::optional<Step> PlanNewMembers(const Busy& cluster);
std::optional<Step> AwaitBackoff(const Busy& cluster);

// The step for an operation whose rules have nothing left to do.
Step FinishOperation(const Busy& cluster);

}  // namespace quorate::plan
