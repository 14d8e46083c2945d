#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// Why the members keep running although spec.hibernated is set.
std::optional<std::string> WhyStayAwake(const WithState& cluster);

// ---- Rules

std::optional<Step> Hibernate(const WithState& cluster);
std::optional<Step> Wake(const WithState& cluster);
std::optional<Step> FinishWaking(const WithLeader& cluster);

}  // namespace quorate::plan
