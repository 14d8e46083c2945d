#pragma once

#include <vector>

#include "operator/model/state.h"
#include "operator/plan/requests.h"

namespace quorate::plan {

// Frees the operations in the history that no rule reads; the rest of it is only for people. Plan
// gives the same kind of step without them, but such a state must never be saved or shown.
inline void DropUnreadHistory(model::State& state) {
  if (Running(state) != nullptr) return;
  std::erase_if(state.history, [](const model::Operation& operation) {
    return operation.kind != model::OperationKind::kSpread;
  });
  state.history.shrink_to_fit();
}

}  // namespace quorate::plan
