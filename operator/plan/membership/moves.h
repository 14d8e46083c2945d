// When a voter that is not lost should be moved, that is, replaced by a member on another volume.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

struct Move {
  MemberId member{};
  std::string reason;
};

// Set if the member's volume is local to a node that is being drained. It names the node.
std::optional<std::string> DrainUnderLocalVolume(const Observed& observed, const Member& member);

// Set if the voter's node is being drained, and its pod could start again only where the cluster
// would survive fewer failures. It names the node.
std::optional<std::string> DrainWithNoSpareNode(const WithState& cluster, const Member& voter);

// The PDB's minAvailable: a quorum of the current, the next and the wanted size, or all voters
// while one of them must not be evicted.
int MinAvailable(const WithState& cluster);

// Why the voter should be moved, urgently or not.
std::optional<std::string> WhyMove(const WithState& cluster, const Member& voter);
// The move of a voter that still runs, but would not survive a restart.
std::optional<Move> NextMoveBeforeRestart(const WithLeader& cluster);
// A move that cannot wait until the cluster is healthy and up to date.
std::optional<Move> NextUrgentMove(const WithLeader& cluster);

// ---- Rules

std::optional<Step> AwaitSpareNode(const Idle& cluster);
std::optional<Step> BeginUrgentMove(const Idle& cluster);
std::optional<Step> BeginMoveToNewVolume(const Idle& cluster);

}  // namespace quorate::plan
