#pragma once

#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// The schema cannot tell every schedule that a member refuses to start with, such as one for 31
// February. This reports such a one as a problem, and puts that of the pods or else the default in
// its place, so that it restarts no member and holds up no repair. Call it before pods are read.
void RefuseBadSchedule(View& view);

}  // namespace quorate::reconcile
