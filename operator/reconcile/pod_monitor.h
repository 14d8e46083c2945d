#pragma once

#include "operator/model/step.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Fills in Observed::pod_monitor. The view must have a state.
void ObservePodMonitor(View& view);

absl::Status WritePodMonitor(const model::SetPodMonitor& step, const View& view, Store& store);

}  // namespace quorate::reconcile
