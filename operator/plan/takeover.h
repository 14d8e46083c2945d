// A resource that finds the data of an earlier one takes it over, unless its spec.bootstrap asks
// for other data: the cluster would then be Ready without the restore that was asked for.
#pragma once

#include <optional>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Why no member is started on the retained data, if none is. It needs a state.
std::optional<Wait> BootstrapConflict(const Observed& observed);

}  // namespace quorate::plan
