#pragma once

#include "operator/observe/view.h"

namespace quorate::observe {

// Fills in Observed::pod_monitor. The view must have a state.
void ObservePodMonitor(View& view);

}  // namespace quorate::observe
