// The first member of a new resource, the seed member, bootstraps the cluster: empty, or from the
// data that spec.bootstrap names.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> BootstrapCluster(const WithState& cluster);
std::optional<Step> RemountSource(const WithState& cluster);

}  // namespace quorate::plan
