// Whether the members agree on the configuration.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/plan/views.h"

namespace quorate::plan {

// Names two members that hold different configurations at one index, if there are any.
std::optional<std::string> Disagreement(const WithState& cluster);

// Set if the leader's configuration is older than one that is known to be committed. Then the
// leader has been deposed, or its volume was restored from a volume snapshot.
std::optional<std::string> WhyLeaderIsBehind(const WithLeader& cluster);

// The member itself reports that it has applied exactly the leader's configuration.
bool Confirms(const WithLeader& cluster, MemberId id);
bool MajorityConfirms(const WithLeader& cluster);
// The names of the members that confirm, or of those that do not, oldest first.
std::vector<std::string> Confirming(const WithLeader& cluster, bool confirming = true);

// The pending change was acknowledged, and yet the leader does not hold it.
bool IsIneffective(const WithLeader& cluster);

}  // namespace quorate::plan
