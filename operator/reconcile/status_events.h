// An outage, a disagreement or a backup warning is not a step, and would otherwise leave no Event.
#pragma once

#include <set>
#include <vector>

#include "operator/model/json.h"
#include "operator/model/status.h"
#include "operator/model/step.h"

namespace quorate::reconcile {

// The Events for a change of the QuorateCluster's conditions. `before` may be null.
std::vector<model::Event> ConditionEvents(const model::Json& before, const model::Json& after);

// Gives one Event for each kind of backup warning when it appears, however its text changes later.
class BackupWarningEvents {
 public:
  // Call it for each status that is written.
  std::vector<model::Event> After(const model::Status& status);

 private:
  std::set<model::BackupWarning::Kind> shown_;
};

}  // namespace quorate::reconcile
