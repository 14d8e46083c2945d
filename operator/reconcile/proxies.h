#pragma once

#include "operator/model/step.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Fills in Observed::proxies. The view must have a state.
void ObserveProxies(View& view);

absl::Status WriteProxyPart(const model::SetProxyPart& step, const View& view, Store& store);

}  // namespace quorate::reconcile
