#pragma once

#include "operator/model/step.h"
#include "operator/reconcile/archivist.h"
#include "operator/reconcile/members.h"
#include "operator/reconcile/store.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Carries out a step that Plan gave for `view`. Aborted means that the view was out of date. After
// any error the step may have happened in part or in full: observe again.
absl::Status Act(const model::Step& step, const View& view, Store& store, Members& members,
                 Archivist& archivist);

}  // namespace quorate::reconcile
