#pragma once

#include <vector>

#include "operator/model/json.h"
#include "operator/model/step.h"

namespace quorate::reconcile {

// The warning Events for a change of the QuorateCluster's status. An outage, a disagreement or a
// backup warning is not a step, and would otherwise leave no Event. `before` may be null.
std::vector<model::Event> StatusEvents(const model::Json& before, const model::Json& after);

}  // namespace quorate::reconcile
