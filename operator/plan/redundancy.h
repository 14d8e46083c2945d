// How many node and zone failures the cluster survives, and what would lower that. Only a repair
// may: any other operation is judged by the voters that it would end with, against those that it
// began with. Voters change one at a time, so the moment between two changes is not judged.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Of the voters as they are placed, healthy or not. One whose node is unknown counts as failed.
Tolerance CurrentTolerance(const Observed& observed);

// The most that a shrink to spec.replicas can keep once `voter` has gone.
Tolerance ToleranceWithout(const Observed& observed, MemberId voter);

// Where a newcomer's vote would lower the tolerance. No node is in one of the zones.
struct CrowdedPlaces {
  std::set<std::string> nodes;
  std::set<std::string> zones;
};
CrowdedPlaces PlacesToAvoid(const Observed& observed, MemberId joiner, bool by_zone);

// Says so if the newcomer has ended up in such a place all the same.
std::optional<std::string> WhyCrowding(const Observed& observed, const Member& joiner);

// What the operation under way would cost if it ended with the present voters but the replaced one,
// and perhaps with the newcomers that run. It needs a leader.
struct Risk {
  std::string message;
  bool may_pass = false;  // It is only because a voter is down.
};
std::optional<Risk> RiskOfOperation(const Observed& observed, bool with_joiners);

// The best that the open nodes offer this voter, if its pod were evicted or restarted. A local
// volume keeps its place.
enum class Prospect { kKeepsTolerance, kCrowds, kNoNode };
Prospect ProspectOfNewPod(const Observed& observed, const Member& voter);

// Where this voter, whose volume every node reaches, would give less tolerance than on an open
// node.
CrowdedPlaces PlacesWorseThanOpen(const Observed& observed, MemberId voter);

// This removed voter's claim stays, because the tolerance is below what it was before a
// replacement.
bool IsKeptForRedundancy(const Observed& observed, const Member& member);

}  // namespace quorate::plan
