// The state records what the members report about their timelines, so that a recovery or a restore
// can ask the archive for this cluster's history even when no member is left.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> RecordAncestry(const WithState& cluster);

}  // namespace quorate::plan
