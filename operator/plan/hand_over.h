#pragma once

#include "operator/plan/facts.h"

namespace quorate::plan {

// Gives leadership to the voter that is least likely to be disturbed next. It needs a leader.
Step HandOver(const Observed& observed);

}  // namespace quorate::plan
