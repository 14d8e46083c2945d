#include "operator/plan/redundancy.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "operator/plan/health.h"
#include "operator/plan/loss.h"

namespace quorate::plan {
namespace {

// Nodes without a zone label count as one zone.
struct Location {
  std::string node;
  std::string zone;
};

// An entry for each voter. One that is empty counts as failed.
using Layout = std::vector<std::optional<Location>>;

// The voters that count: all, those that could be restarted, or those that the leader hears.
enum class Counting { kAll, kLasting, kActive };

std::optional<Location> LocationOf(const Observed& observed, const std::string& member) {
  const auto node = observed.nodes.find(NodeOf(observed, member));
  if (node == observed.nodes.end()) return std::nullopt;
  return Location{node->first, node->second.zone};
}

// A place that no other member shares. No name in Kubernetes has a space.
Location Apart(const std::string& member) { return {"node of " + member, "zone of " + member}; }

// It is -1 if there is no quorum to begin with.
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

// Of the best choice of at most `size` voters.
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

bool HasLostStorage(const Observed& observed, MemberId id) {
  const Member* member = FindMember(*observed.state, id);
  return member != nullptr && StorageLoss(observed, *member);
}

// A voter whose pod is between nodes is expected to find one of its own.
Layout LayoutOf(const Observed& observed, const std::vector<ConfigMember>& voters,
                Counting counting) {
  Layout layout;
  for (const ConfigMember& voter : voters) {
    const bool out = (counting == Counting::kLasting && HasLostStorage(observed, voter.id)) ||
                     (counting == Counting::kActive && !ProgressOf(observed, voter.id).active);
    layout.emplace_back();
    if (!out) layout.back() = LocationOf(observed, voter.name).value_or(Apart(NameOf(voter)));
  }
  return layout;
}

std::vector<ConfigMember> VotersBut(const Observed& observed, MemberId id) {
  std::vector<ConfigMember> voters = Voters(BestKnown(observed));
  std::erase_if(voters, [&](const ConfigMember& voter) { return voter.id == id; });
  return voters;
}

// A crowded voter is better than a lost one, and than a quorum that would not survive a restart.
bool IsVoluntary(const Observed& observed) {
  const std::optional<Operation>& operation = observed.state->operation;
  if (!operation || !operation->called_off.empty()) return false;
  if (operation->kind == OperationKind::kReplaceMember && operation->request.empty()) return false;
  const std::vector<ConfigMember> voters = Voters(BestKnown(observed));
  const ConfigMember* replaced = FindBy(voters, operation->replaces, &ConfigMember::id);
  if (replaced == nullptr) return true;
  if (Leader(observed) != nullptr && LossOf(observed, *replaced)) return false;
  return !HasLostStorage(observed, replaced->id) ||
         ToleranceOf(LayoutOf(observed, voters, Counting::kLasting)).nodes >= 0;
}

// What the voters that the operation began with survive.
Tolerance ToleranceToKeep(const Observed& observed, Counting counting) {
  std::vector<ConfigMember> voters = Voters(BestKnown(observed));
  std::erase_if(voters, [&](const ConfigMember& voter) {
    return std::ranges::any_of(observed.state->operation->steps, [&](const VerifiedChange& step) {
      return step.action == Action::kPromote && step.member == voter.name;
    });
  });
  return BestTolerance(LayoutOf(observed, voters, counting), observed.cluster.spec.replicas);
}

Layout StayingLayout(const Observed& observed, Counting counting) {
  return LayoutOf(observed, VotersBut(observed, observed.state->operation->replaces), counting);
}

// Newcomers are judged oldest first, so later ones are expected to find places of their own.
bool WouldCrowd(const Observed& observed, MemberId joiner, const Location& location) {
  const int size = observed.cluster.spec.replicas;
  for (const Counting counting : {Counting::kAll, Counting::kLasting}) {
    Layout layout = StayingLayout(observed, counting);
    for (const Member& earlier : Joiners(*observed.state)) {
      if (earlier.id == joiner) break;
      if (auto taken = LocationOf(observed, earlier.name)) layout.push_back(std::move(taken));
    }
    if (std::ssize(layout) >= size) return false;
    while (std::ssize(layout) < size) layout.emplace_back(Apart(std::to_string(layout.size())));
    const Tolerance needed = Least(ToleranceOf(layout), ToleranceToKeep(observed, counting));
    layout.back() = location;
    if (IsBelow(ToleranceOf(layout), needed)) return true;
  }
  return false;
}

Tolerance ToleranceAt(const Observed& observed, MemberId voter, const Location& location) {
  Layout layout = LayoutOf(observed, VotersBut(observed, voter), Counting::kAll);
  layout.emplace_back(location);
  return ToleranceOf(layout);
}

// The other members' zones, or else their nodes, that are too crowded for `member`.
CrowdedPlaces PlacesWhere(const Observed& observed, MemberId member, bool by_zone,
                          const std::function<bool(const Location&)>& is_crowded) {
  CrowdedPlaces places;
  for (const Member& other : observed.state->members) {
    const std::optional<Location> taken = LocationOf(observed, other.name);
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

Tolerance CurrentTolerance(const Observed& observed) {
  Layout layout;
  for (const ConfigMember& voter : Voters(BestKnown(observed))) {
    layout.push_back(LocationOf(observed, voter.name));
  }
  const Tolerance tolerance = ToleranceOf(layout);
  return {std::max(tolerance.nodes, 0), std::max(tolerance.zones, 0)};
}

Tolerance ToleranceWithout(const Observed& observed, MemberId voter) {
  return BestTolerance(LayoutOf(observed, VotersBut(observed, voter), Counting::kAll),
                       observed.cluster.spec.replicas);
}

CrowdedPlaces PlacesToAvoid(const Observed& observed, MemberId joiner, bool by_zone) {
  if (!IsJoiner(*observed.state, joiner) || !IsVoluntary(observed)) return {};
  return PlacesWhere(observed, joiner, by_zone, [&](const Location& location) {
    return WouldCrowd(observed, joiner, location);
  });
}

std::optional<std::string> WhyCrowding(const Observed& observed, const Member& joiner) {
  const std::optional<Location> location = LocationOf(observed, joiner.name);
  if (!location || !IsVoluntary(observed) || !WouldCrowd(observed, joiner.id, *location)) {
    return std::nullopt;
  }
  return fmt::format(
      "{} is on node {}, where its vote would make the cluster survive fewer node or zone failures",
      joiner.name, location->node);
}

std::optional<Risk> RiskOfOperation(const Observed& observed, bool with_joiners) {
  if (!IsVoluntary(observed)) return std::nullopt;
  for (const Counting counting : {Counting::kAll, Counting::kLasting, Counting::kActive}) {
    Layout layout = StayingLayout(observed, counting);
    for (const Member& joiner : Joiners(*observed.state)) {
      if (!with_joiners || ReportFrom(observed, joiner.id) == nullptr) continue;
      layout.emplace_back(LocationOf(observed, joiner.name).value_or(Apart(joiner.name)));
    }
    const Tolerance before = ToleranceToKeep(observed, counting);
    const Tolerance after = BestTolerance(layout, observed.cluster.spec.replicas);
    if (!IsBelow(after, before)) continue;
    return Risk{fmt::format("with the members that it has now, the cluster would survive fewer {} "
                            "failures afterwards",
                            after.nodes < before.nodes ? "node" : "zone"),
                /*may_pass=*/counting == Counting::kActive};
  }
  return std::nullopt;
}

Prospect ProspectOfNewPod(const Observed& observed, const Member& voter) {
  const std::optional<Location> from = LocationOf(observed, voter.name);
  const Pvc* pvc = Find(observed.pvcs, voter.name);
  if (!from || pvc == nullptr || !pvc->local_node.empty()) return Prospect::kKeepsTolerance;
  const Tolerance before = ToleranceAt(observed, voter.id, *from);
  Prospect prospect = Prospect::kNoNode;
  for (const auto& [node, zone] : observed.open_nodes) {
    if (pvc->zonal && zone != from->zone) continue;
    if (!IsBelow(ToleranceAt(observed, voter.id, {node, zone}), before)) {
      return Prospect::kKeepsTolerance;
    }
    prospect = Prospect::kCrowds;
  }
  return prospect;
}

CrowdedPlaces PlacesWorseThanOpen(const Observed& observed, MemberId voter) {
  std::set<Tolerance> on_offer;
  for (const auto& [node, zone] : observed.open_nodes) {
    on_offer.insert(ToleranceAt(observed, voter, {node, zone}));
  }
  return PlacesWhere(observed, voter, /*by_zone=*/true, [&](const Location& location) {
    const Tolerance there = ToleranceAt(observed, voter, location);
    return std::ranges::any_of(on_offer, [&](const Tolerance& offered) {
      return IsBelow(there, offered) && !IsBelow(offered, there);
    });
  });
}

bool IsKeptForRedundancy(const Observed& observed, const Member& member) {
  const auto has_volume = [&](const Member& each) {
    return each.phase == MemberPhase::kRemoved && each.voted && !StorageLoss(observed, each);
  };
  if (!has_volume(member)) return false;
  const int most = observed.cluster.spec.replicas / 2;
  // A later replacement began with less, and its old volume is worth no less for that.
  return std::ranges::any_of(observed.state->members, [&](const Member& former) {
    return has_volume(former) &&
           IsBelow(CurrentTolerance(observed), Least(former.tolerance, {most, most}));
  });
}

}  // namespace quorate::plan
