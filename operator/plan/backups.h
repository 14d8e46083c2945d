// The rules for QuorateBackups.
#pragma once

#include "operator/model/step.h"

namespace quorate::plan {

// Returns ServeBackups in place of `step` if `step` is Settled or Wait, and a QuorateBackup needs
// work. Otherwise returns `step`.
model::Step WithBackups(const model::Observed& observed, model::Step step);

// The step that WithBackups replaced.
model::Step WithoutBackups(const model::ServeBackups& step);

}  // namespace quorate::plan
