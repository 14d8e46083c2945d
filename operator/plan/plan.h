#pragma once

#include "operator/model/observed.h"
#include "operator/model/step.h"

namespace quorate::plan {

// The next step. Plan reads nothing but `observed` and remembers nothing, so the operator may be
// restarted between any two steps. plan.cc lists the rules in order.
model::Step Plan(const model::Observed& observed);

// True for a step that cannot be undone. Take it only if Plan also gives it for an observation that
// was read from the API server, and not from a cache.
bool NeedsLiveRead(const model::Step& step);

}  // namespace quorate::plan
