#include "operator/plan/queries/redundancy.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// Nodes without a zone label count as one zone.
struct Location {
  std::string node;
  std::string zone;
};

// An entry for each voter. An empty entry counts as failed.
using Layout = std::vector<std::optional<Location>>;

// Says which voters count. The others are treated as failed.
using VoterFilter = std::function<bool(MemberId)>;

std::optional<Location> LocationOf(const Observed& observed, const std::string& member) {
  const auto node = observed.nodes.find(NodeOf(observed, member));
  if (node == observed.nodes.end()) return std::nullopt;
  return Location{node->first, node->second.zone};
}

// A place that no other member shares. No name in Kubernetes has a space.
Location Apart(const std::string& member) { return {"node of " + member, "zone of " + member}; }

// -1 if there is no quorum to begin with.
int FailuresSurvived(const Layout& layout, std::string Location::* level) {
  ByName<int> by_place;
  for (const std::optional<Location>& location : layout) {
    if (location) ++by_place[(*location).*level];
  }
  std::multiset<int, std::greater<>> largest_first;
  int left = 0;
  for (const auto& [place, voters] : by_place) {
    largest_first.insert(voters);
    left += voters;
  }
  int failures = -1;
  for (const int voters : largest_first) {
    if (left < Quorum(std::ssize(layout))) break;
    ++failures;
    left -= voters;
  }
  return failures;
}

Tolerance ToleranceOf(const Layout& layout) {
  return {FailuresSurvived(layout, &Location::node), FailuresSurvived(layout, &Location::zone)};
}

// The tolerance of the best choice of at most `size` voters.
Tolerance BestTolerance(const Layout& layout, int size) {
  if (std::ssize(layout) <= size) return ToleranceOf(layout);
  Tolerance best{-1, -1};
  for (unsigned choice = 0; choice < 1U << layout.size(); ++choice) {
    if (std::popcount(choice) != size) continue;
    Layout chosen;
    for (size_t i = 0; i < layout.size(); ++i) {
      if ((choice >> i & 1) != 0) chosen.push_back(layout[i]);
    }
    best = std::max(best, ToleranceOf(chosen));
  }
  return best;
}

bool IsBelow(const Tolerance& one, const Tolerance& other) {
  return one.nodes < other.nodes || one.zones < other.zones;
}

Tolerance Least(const Tolerance& one, const Tolerance& other) {
  return {std::min(one.nodes, other.nodes), std::min(one.zones, other.zones)};
}

bool HasLostStorage(const WithState& cluster, MemberId id) {
  const Member* member = FindMember(cluster.state(), id);
  return member != nullptr && StorageLoss(cluster, *member);
}

bool AnyVoter(MemberId) { return true; }

VoterFilter RestartableVoters(const WithState& cluster) {
  return [&cluster](MemberId id) { return !HasLostStorage(cluster, id); };
}

VoterFilter ActiveVoters(const WithLeader& cluster) {
  return [&cluster](MemberId id) { return ProgressOf(cluster, id).active; };
}

// A voter whose pod has no node yet is expected to find a node of its own.
Layout LayoutOf(const Observed& observed, const std::vector<ConfigMember>& voters,
                const VoterFilter& counts) {
  Layout layout;
  for (const ConfigMember& voter : voters) {
    layout.emplace_back();
    if (counts(voter.id)) {
      layout.back() = LocationOf(observed, voter.name).value_or(Apart(NameOf(voter)));
    }
  }
  return layout;
}

std::vector<ConfigMember> VotersBut(const WithState& cluster, MemberId id) {
  std::vector<ConfigMember> voters = Voters(BestKnown(cluster));
  std::erase_if(voters, [&](const ConfigMember& voter) { return voter.id == id; });
  return voters;
}

// False for a repair, which may crowd the voters: that is better than a lost voter, and better than
// a quorum that would not survive a restart.
bool IsVoluntary(const WithState& cluster, const Operation& operation) {
  if (!operation.cancel_reason.empty()) return false;
  if (operation.kind == OperationKind::kReplaceMember && operation.request.empty()) return false;
  const std::vector<ConfigMember> voters = Voters(BestKnown(cluster));
  const ConfigMember* replaced = FindBy(voters, operation.replaces, &ConfigMember::id);
  if (replaced == nullptr) return true;
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (with_leader && LossOf(*with_leader, *replaced)) return false;
  return !HasLostStorage(cluster, replaced->id) ||
         ToleranceOf(LayoutOf(cluster, voters, RestartableVoters(cluster))).nodes >= 0;
}

// The tolerance of the voters that the operation began with.
Tolerance ToleranceToKeep(const WithState& cluster, const Operation& operation,
                          const VoterFilter& counts) {
  std::vector<ConfigMember> voters = Voters(BestKnown(cluster));
  std::erase_if(voters, [&](const ConfigMember& voter) {
    return std::ranges::any_of(operation.steps, [&](const VerifiedChange& step) {
      return step.action == Action::kPromote && step.member == voter.name;
    });
  });
  return BestTolerance(LayoutOf(cluster, voters, counts), cluster.spec().replicas);
}

Layout StayingLayout(const WithState& cluster, const Operation& operation,
                     const VoterFilter& counts) {
  return LayoutOf(cluster, VotersBut(cluster, operation.replaces), counts);
}

// New members are judged oldest first, so later ones are expected to find places of their own.
bool WouldCrowd(const WithState& cluster, const Operation& operation, MemberId new_member,
                const Location& location) {
  const int size = cluster.spec().replicas;
  for (const VoterFilter& counts : {VoterFilter(AnyVoter), RestartableVoters(cluster)}) {
    Layout layout = StayingLayout(cluster, operation, counts);
    for (const Member& earlier : NewMembers(cluster.state())) {
      if (earlier.id == new_member) break;
      if (auto taken = LocationOf(cluster, earlier.name)) layout.push_back(std::move(taken));
    }
    if (std::ssize(layout) >= size) return false;
    while (std::ssize(layout) < size) layout.emplace_back(Apart(std::to_string(layout.size())));
    const Tolerance needed =
        Least(ToleranceOf(layout), ToleranceToKeep(cluster, operation, counts));
    layout.back() = location;
    if (IsBelow(ToleranceOf(layout), needed)) return true;
  }
  return false;
}

Tolerance ToleranceAt(const WithState& cluster, MemberId voter, const Location& location) {
  Layout layout = LayoutOf(cluster, VotersBut(cluster, voter), AnyVoter);
  layout.emplace_back(location);
  return ToleranceOf(layout);
}

// The other members' zones, or else their nodes, that are too crowded for `member`.
CrowdedPlaces PlacesWhere(const WithState& cluster, MemberId member, bool by_zone,
                          const std::function<bool(const Location&)>& is_crowded) {
  CrowdedPlaces places;
  for (const Member& other : cluster.state().members) {
    const std::optional<Location> taken = LocationOf(cluster, other.name);
    if (!taken || other.id == member || other.phase > MemberPhase::kVoter) continue;
    if (by_zone && !taken->zone.empty() && is_crowded({Apart("a new pod").node, taken->zone})) {
      places.zones.insert(taken->zone);
    } else if (is_crowded(*taken)) {
      places.nodes.insert(taken->node);
    }
  }
  return places;
}

}  // namespace

Tolerance CurrentTolerance(const WithState& cluster) {
  Layout layout;
  for (const ConfigMember& voter : Voters(BestKnown(cluster))) {
    layout.push_back(LocationOf(cluster, voter.name));
  }
  const Tolerance tolerance = ToleranceOf(layout);
  return {std::max(tolerance.nodes, 0), std::max(tolerance.zones, 0)};
}

Tolerance ToleranceWithout(const WithState& cluster, MemberId voter) {
  return BestTolerance(LayoutOf(cluster, VotersBut(cluster, voter), AnyVoter),
                       cluster.spec().replicas);
}

CrowdedPlaces PlacesToAvoid(const WithState& cluster, MemberId new_member, bool by_zone) {
  const std::optional<Operation>& operation = cluster.state().operation;
  if (!operation || !IsNewMember(cluster.state(), new_member) || !IsVoluntary(cluster, *operation))
    return {};
  return PlacesWhere(cluster, new_member, by_zone, [&](const Location& location) {
    return WouldCrowd(cluster, *operation, new_member, location);
  });
}

std::optional<std::string> WhyCrowding(const Busy& cluster, const Member& new_member) {
  const std::optional<Location> location = LocationOf(cluster, new_member.name);
  if (!location || !IsVoluntary(cluster, cluster.operation()) ||
      !WouldCrowd(cluster, cluster.operation(), new_member.id, *location)) {
    return std::nullopt;
  }
  return fmt::format(
      "{} is on node {}, where its vote would make the cluster survive fewer node or zone failures",
      new_member.name, location->node);
}

std::optional<Risk> RiskOfOperation(const Busy& cluster, bool with_new_members) {
  const Operation& operation = cluster.operation();
  if (!IsVoluntary(cluster, operation)) return std::nullopt;
  // The second of each pair is Risk::may_pass.
  const std::pair<VoterFilter, bool> checks[] = {
      {AnyVoter, false}, {RestartableVoters(cluster), false}, {ActiveVoters(cluster), true}};
  for (const auto& [counts, may_pass] : checks) {
    Layout layout = StayingLayout(cluster, operation, counts);
    for (const Member& new_member : NewMembers(cluster.state())) {
      if (!with_new_members || ReportFrom(cluster, new_member.id) == nullptr) continue;
      layout.emplace_back(LocationOf(cluster, new_member.name).value_or(Apart(new_member.name)));
    }
    const Tolerance before = ToleranceToKeep(cluster, operation, counts);
    const Tolerance after = BestTolerance(layout, cluster.spec().replicas);
    if (!IsBelow(after, before)) continue;
    return Risk{fmt::format("if the operation finished with the present members, the cluster would "
                            "survive fewer {} failures",
                            after.nodes < before.nodes ? "node" : "zone"),
                may_pass};
  }
  return std::nullopt;
}

Rescheduling PredictRescheduling(const WithState& cluster, const Member& voter) {
  const std::optional<Location> from = LocationOf(cluster, voter.name);
  const Pvc* pvc = Find(cluster.pvcs(), voter.name);
  if (!from || pvc == nullptr || !pvc->local_node.empty()) return Rescheduling::kKeepsTolerance;
  const Tolerance before = ToleranceAt(cluster, voter.id, *from);
  Rescheduling outcome = Rescheduling::kNoNode;
  for (const auto& [node, zone] : cluster.observed().eligible_nodes) {
    if (pvc->zonal && zone != from->zone) continue;
    if (!IsBelow(ToleranceAt(cluster, voter.id, {node, zone}), before)) {
      return Rescheduling::kKeepsTolerance;
    }
    outcome = Rescheduling::kCrowds;
  }
  return outcome;
}

CrowdedPlaces PlacesWorseThanOpen(const WithState& cluster, MemberId voter) {
  std::set<Tolerance> on_offer;
  for (const auto& [node, zone] : cluster.observed().eligible_nodes) {
    on_offer.insert(ToleranceAt(cluster, voter, {node, zone}));
  }
  return PlacesWhere(cluster, voter, /*by_zone=*/true, [&](const Location& location) {
    const Tolerance there = ToleranceAt(cluster, voter, location);
    return std::ranges::any_of(on_offer, [&](const Tolerance& offered) {
      return IsBelow(there, offered) && !IsBelow(offered, there);
    });
  });
}

bool IsKeptForRedundancy(const WithState& cluster, const Member& member) {
  const auto has_volume = [&](const Member& each) {
    return each.phase == MemberPhase::kRemoved && each.voted && !StorageLoss(cluster, each);
  };
  if (!has_volume(member)) return false;
  const int most = cluster.spec().replicas / 2;
  // The highest earlier tolerance counts for all: a later replacement began with less, but its old
  // volume is worth just as much.
  return std::ranges::any_of(cluster.state().members, [&](const Member& former) {
    return has_volume(former) &&
           IsBelow(CurrentTolerance(cluster), Least(former.tolerance, {most, most}));
  });
}

}  // namespace quorate::plan
