// Voters that had to share a node or zone move apart when there is room. Only the scheduler knows
// whether a node that suits the spec has room, so an attempt may fail; it then changes nothing.
#include "operator/plan/spread.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "operator/plan/edits.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// They are written into the pod and the state.
constexpr size_t kMostDestinations = 16;
constexpr std::chrono::hours kBetweenAttempts(1);

struct Census {
  ByName<int> by_node;
  ByName<int> by_zone;
};

Census TakeCensus(const Observed& observed) {
  Census census;
  for (const Member& member : observed.state->members) {
    const auto node = observed.nodes.find(NodeOf(observed, member.name));
    if (member.phase != MemberPhase::kVoter || node == observed.nodes.end()) continue;
    ++census.by_node[node->first];
    if (!node->second.zone.empty()) ++census.by_zone[node->second.zone];
  }
  return census;
}

// How many fewer neighbours a voter has after it moves between two places.
int Relief(const ByName<int>& voters, const std::string& from, const std::string& to) {
  if (from == to || from.empty() || to.empty()) return 0;
  const int* there = Find(voters, to);
  return voters.at(from) - 1 - (there != nullptr ? *there : 0);
}

// The open nodes that do a voter on `from` the most good. None makes anything worse, so moving
// ends.
std::set<std::string> Destinations(const Observed& observed, const std::string& from) {
  const Census census = TakeCensus(observed);
  std::pair best(0, 0);
  std::set<std::string> nodes;
  for (const auto& [node, zone] : observed.open_nodes) {
    const std::pair relief(Relief(census.by_zone, observed.nodes.at(from).zone, zone),
                           Relief(census.by_node, from, node));
    if (relief < best || relief.second < 0 || relief == std::pair(0, 0)) continue;
    if (std::exchange(best, relief) < relief) nodes.clear();
    if (nodes.size() < kMostDestinations) nodes.insert(node);
  }
  return nodes;
}

bool WereTriedLately(const Observed& observed, const std::set<std::string>& nodes) {
  return std::ranges::any_of(observed.state->history, [&](const Operation& attempt) {
    return IsFailedSpread(attempt) && observed.now - attempt.progressed_at < kBetweenAttempts &&
           std::ranges::includes(attempt.destinations, nodes);
  });
}

// Two voters share a node, or a zone holds two more than another.
bool IsCrowded(const Observed& observed) {
  const Census census = TakeCensus(observed);
  const auto shared = [](const auto& place) { return place.second > 1; };
  if (std::ranges::any_of(census.by_node, shared)) return true;
  if (census.by_zone.empty()) return false;
  const auto [fewest, most] = std::ranges::minmax(census.by_zone | std::views::values);
  return most - (std::ssize(census.by_zone) < observed.zones ? 0 : fewest) > 1;
}

}  // namespace

bool NeedsOpenNodes(const Observed& observed) {
  const auto drained = [](const auto& node) { return !node.second.drain.empty(); };
  const std::optional<Operation>& operation = observed.state->operation;
  const bool restarting = operation && operation->kind == OperationKind::kRestart;
  return restarting || IsCrowded(observed) || std::ranges::any_of(observed.nodes, drained);
}

std::optional<Step> BeginSpread(const Observed& observed) {
  if (!observed.cluster.spec.replace_members || !IsCrowded(observed)) return std::nullopt;
  for (const Member& voter : VotersInTurn(observed)) {
    const std::string node = NodeOf(observed, voter.name);
    if (!observed.nodes.contains(node)) continue;
    const std::set<std::string> destinations = Destinations(observed, node);
    if (destinations.empty() || WereTriedLately(observed, destinations)) continue;
    return BeginOperation(
        observed,
        {.kind = OperationKind::kSpread,
         .reason = fmt::format("{} shares its node or zone with another voter", voter.name),
         .replaces = voter.id,
         .destinations = destinations});
  }
  return std::nullopt;
}

}  // namespace quorate::plan
