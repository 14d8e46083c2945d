// Which image an empty spec.image means: the last one that all voters ran.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> RememberImage(const WithState& cluster);
std::optional<Step> CopyImageToPvcs(const WithState& cluster);

}  // namespace quorate::plan
