// Verifies each membership change against what the members themselves report. An OK response proves
// nothing.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> StopOnDisagreement(const WithState& cluster);
std::optional<Step> AwaitCommit(const WithLeader& cluster);
std::optional<Step> StopIfLeaderIsBehind(const WithLeader& cluster);
std::optional<Step> RetryIneffectiveChange(const Busy& cluster);
std::optional<Step> VerifyChange(const Busy& cluster);
std::optional<Step> AwaitAgreement(const WithLeader& cluster);
std::optional<Step> FollowConfiguration(const WithLeader& cluster);
std::optional<Step> AwaitHealth(const Idle& cluster);

}  // namespace quorate::plan
