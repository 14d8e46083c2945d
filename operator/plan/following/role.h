#pragma once

// What it means to the other rules that a cluster is a standby.

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

// A standby that loses its quorum must not come back as a second primary. So its new cluster begins
// blank, and copies the source again. Without spec.follow, it is recovered like any other cluster.
bool RecoversAsStandby(const WithState& cluster);

// Why the standby is not caught up and proven.
std::optional<Wait> WhyNotFollowing(const WithLeader& cluster);

// ---- Rules

// Keeps State::standby as the members last reported it.
std::optional<Step> RecordRole(const WithState& cluster);

std::optional<Step> AwaitFollowing(const Idle& cluster);

}  // namespace quorate::plan
