#pragma once

#include <optional>
#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Why the members keep running although spec.hibernated is set. It needs a state.
std::optional<std::string> WhyStayAwake(const Observed& observed);

}  // namespace quorate::plan
