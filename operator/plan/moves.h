// When a voter that is not lost should be replaced by one on another volume.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

struct Move {
  MemberId member{};
  std::string reason;
};

// Says which node is being emptied, if that is the only one that can reach the member's volume.
std::optional<std::string> DrainUnderLocalVolume(const Observed& observed, const Member& member);

// Says which node is being emptied, if the voter's pod could only start again where the cluster
// would survive fewer failures.
std::optional<std::string> DrainWithNoSpareNode(const Observed& observed, const Member& voter);

// The least number of voters that evictions must leave: a quorum of the current, the next and the
// wanted size, or all of them while one must not be evicted.
int MinAvailable(const Observed& observed);

// These need a leader.
std::optional<std::string> WhyMove(const Observed& observed, const Member& voter);
// The move of a voter that runs on, but would not survive a restart.
std::optional<Move> NextRescue(const Observed& observed);
// A move that cannot wait until the cluster is healthy and up to date.
std::optional<Move> NextUrgentMove(const Observed& observed);

}  // namespace quorate::plan
