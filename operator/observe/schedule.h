#pragma once

#include "operator/observe/view.h"

namespace quorate::observe {

// The CRD's schema accepts some backup schedules that a member refuses to start with, such as 31
// February. This function reports such a schedule as a problem, and replaces it with the pods'
// schedule or else the default. So an invalid schedule restarts no member and blocks no repair.
// Call this before pods are read.
void RejectInvalidSchedule(View& view);

}  // namespace quorate::observe
