#pragma once

#include "operator/model/observed.h"
#include "operator/model/status.h"
#include "operator/model/step.h"

namespace quorate::plan {

// What to show for `observed`, where Plan gave `next`. It holds no figure that moves while the
// cluster stands still, so a steady cluster needs no write.
model::Status Summarize(const model::Observed& observed, const model::Step& next);

}  // namespace quorate::plan
