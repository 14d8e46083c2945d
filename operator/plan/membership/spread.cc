#include "operator/plan/membership/spread.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// Limited, because the list is stored in the pod and in the state.
constexpr size_t kMaxDestinations = 16;
constexpr std::chrono::hours kBetweenAttempts(1);

struct VoterCounts {
  ByName<int> by_node;
  ByName<int> by_zone;
};

VoterCounts CountVotersByPlace(const WithState& cluster) {
  VoterCounts counts;
  for (const Member& member : cluster.state().members) {
    const auto node = cluster.nodes().find(NodeOf(cluster, member.name));
    if (member.phase != MemberPhase::kVoter || node == cluster.nodes().end()) continue;
    ++counts.by_node[node->first];
    if (!node->second.zone.empty()) ++counts.by_zone[node->second.zone];
  }
  return counts;
}

// How many fewer neighbours a voter has after it moves between two places.
int Improvement(const ByName<int>& voters, const std::string& from, const std::string& to) {
  if (from == to || from.empty() || to.empty()) return 0;
  const int* there = Find(voters, to);
  return voters.at(from) - 1 - (there != nullptr ? *there : 0);
}

// The open nodes that improve the spread most for a voter on `from`. No move makes anything worse,
// so the moves come to an end.
std::set<std::string> Destinations(const WithState& cluster, const std::string& from) {
  const VoterCounts counts = CountVotersByPlace(cluster);
  std::pair best(0, 0);
  std::set<std::string> nodes;
  for (const auto& [node, zone] : cluster.observed().eligible_nodes) {
    const std::pair improvement(Improvement(counts.by_zone, cluster.nodes().at(from).zone, zone),
                                Improvement(counts.by_node, from, node));
    if (improvement < best || improvement.second < 0 || improvement == std::pair(0, 0)) continue;
    if (std::exchange(best, improvement) < improvement) nodes.clear();
    if (nodes.size() < kMaxDestinations) nodes.insert(node);
  }
  return nodes;
}

bool WereTriedLately(const WithState& cluster, const std::set<std::string>& nodes) {
  return std::ranges::any_of(cluster.state().history, [&](const Operation& attempt) {
    return IsFailedSpread(attempt) && cluster.now() - attempt.progressed_at < kBetweenAttempts &&
           std::ranges::includes(attempt.destinations, nodes);
  });
}

// Two voters share a node, or one zone holds two voters more than another.
bool IsCrowded(const WithState& cluster) {
  const VoterCounts counts = CountVotersByPlace(cluster);
  const auto shared = [](const auto& place) { return place.second > 1; };
  if (std::ranges::any_of(counts.by_node, shared)) return true;
  if (counts.by_zone.empty()) return false;
  const auto [fewest, most] = std::ranges::minmax(counts.by_zone | std::views::values);
  return most - (std::ssize(counts.by_zone) < cluster.observed().zones ? 0 : fewest) > 1;
}

}  // namespace

bool NeedsEligibleNodes(const WithState& cluster) {
  const auto drained = [](const auto& node) { return !node.second.drain.empty(); };
  const std::optional<Operation>& operation = cluster.state().operation;
  const bool restarting = operation && operation->kind == OperationKind::kRestart;
  return restarting || IsCrowded(cluster) || std::ranges::any_of(cluster.nodes(), drained);
}

std::optional<Step> BeginSpread(const Idle& cluster) {
  if (!cluster.spec().replace_members || !IsCrowded(cluster)) return std::nullopt;
  for (const Member& voter : VotersInDisruptionOrder(cluster)) {
    const std::string node = NodeOf(cluster, voter.name);
    if (!cluster.nodes().contains(node)) continue;
    const std::set<std::string> destinations = Destinations(cluster, node);
    if (destinations.empty() || WereTriedLately(cluster, destinations)) continue;
    return BeginOperation(
        cluster,
        {.kind = OperationKind::kSpread,
         .reason = fmt::format("{} shares its node or zone with another voter", voter.name),
         .replaces = voter.id,
         .destinations = destinations});
  }
  return std::nullopt;
}

}  // namespace quorate::plan
