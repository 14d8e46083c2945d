#pragma once

#include "operator/model/status.h"
#include "operator/plan/views.h"

namespace quorate::plan {

// Adds status.follow, the condition Following and the phase Standby.
void ShowFollowing(const WithState& cluster, Status& status);

}  // namespace quorate::plan
