// What happens to the data when the resource is deleted: spec.storage.whenDeleted.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> TearDown(const Observed& observed);
std::optional<Step> DropFinalizer(const Observed& observed);
std::optional<Step> AddFinalizer(const WithState& cluster);

}  // namespace quorate::plan
