#pragma once

#include "operator/model/observed.h"
#include "operator/model/status.h"
#include "operator/model/step.h"

namespace quorate::plan {

// The status for `observed`, for which Plan gave `next`. It holds no figure that changes in a
// steady cluster, so a steady cluster needs no write.
model::Status Summarize(const model::Observed& observed, const model::Step& next);

}  // namespace quorate::plan
