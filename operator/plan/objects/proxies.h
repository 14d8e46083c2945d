// The Service and the Deployment of spec.proxy. The proxies' Secret and user are managed like those
// of any other user.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> EnsureProxies(const WithState& cluster);
std::optional<Step> AwaitProxies(const Idle& cluster);

}  // namespace quorate::plan
