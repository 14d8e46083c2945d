#pragma once

#include "operator/model/state.h"
#include "operator/plan/lifecycle/requests.h"

namespace quorate::plan {

// Drops the operations in the history that no rule reads, to save memory. Plan gives the same kind
// of step without them, but such a state must never be saved or shown.
inline void DropUnreadHistory(model::State& state) {
  if (RunningRequest(state) != nullptr) return;
  std::erase_if(state.history, [](const model::Operation& operation) {
    return operation.kind != model::OperationKind::kSpread;
  });
  state.history.shrink_to_fit();
}

}  // namespace quorate::plan
