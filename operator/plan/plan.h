#pragma once

#include "operator/model/observed.h"
#include "operator/model/step.h"

namespace quorate::plan {

// The one thing to do next. It reads nothing but `observed` and remembers nothing, so the operator
// may be restarted between any two steps. plan.cc lists the rules.
model::Step Plan(const model::Observed& observed);

// True for a step that cannot be taken back. Take it only if Plan also gives it for an observation
// that was read from the API server itself, and not from a cache.
bool NeedsLiveRead(const model::Step& step);

}  // namespace quorate::plan
