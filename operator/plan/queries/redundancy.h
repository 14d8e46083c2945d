// How many node and zone failures the cluster survives (its tolerance), and what would lower that.
// Only a repair may lower it. Any other operation is judged by comparing the voters that it would
// end with to those that it began with. Voters change one at a time, so the moment between two
// changes is not judged.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// The tolerance of the voters as they are placed, healthy or not. A voter whose node is unknown
// counts as failed.
Tolerance CurrentTolerance(const WithState& cluster);

// The best tolerance that a shrink to spec.replicas can keep once `voter` is removed.
Tolerance ToleranceWithout(const WithState& cluster, MemberId voter);

// The nodes and zones where a new voter would lower the fault tolerance. `nodes` leaves out the
// nodes that are in `zones`.
struct CrowdedPlaces {
  std::set<std::string> nodes;
  std::set<std::string> zones;
};
CrowdedPlaces PlacesToAvoid(const WithState& cluster, MemberId new_member, bool by_zone);

// Set if the new member was scheduled to such a place all the same.
std::optional<std::string> WhyCrowding(const Busy& cluster, const Member& new_member);

// What an operation would cost in tolerance.
struct Risk {
  std::string message;
  bool may_pass = false;  // The only cause is that a voter is down.
};

// Set if the running operation would lower the tolerance by ending now: with the present voters,
// without the replaced voter, and optionally with the new members that run.
std::optional<Risk> RiskOfOperation(const Busy& cluster, bool with_new_members);

// The best result that the open nodes offer if this voter's pod is evicted or restarted. A voter
// with a local volume keeps its place.
enum class Rescheduling { kKeepsTolerance, kCrowds, kNoNode };
Rescheduling PredictRescheduling(const WithState& cluster, const Member& voter);

// The places where this voter would give less tolerance than on an open node. Every node must be
// able to reach its volume.
CrowdedPlaces PlacesWorseThanOpen(const WithState& cluster, MemberId voter);

// This removed voter's PVC stays, because the tolerance is lower than before a replacement.
bool IsKeptForRedundancy(const WithState& cluster, const Member& member);

}  // namespace quorate::plan
