#include "operator/plan/moves.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/loss.h"
#include "operator/plan/redundancy.h"
#include "operator/plan/rules.h"
#include "operator/plan/storage.h"

namespace quorate::plan {
namespace {

std::optional<std::string> DrainUnder(const Observed& observed, const Member& member) {
  const std::string name = NodeOf(observed, member.name);
  const Node* node = Find(observed.nodes, name);
  if (node == nullptr || node->drain.empty()) return std::nullopt;
  return fmt::format("{} is on node {}, which {}", member.name, name, node->drain);
}

// Why the voter must be moved before its pod is evicted. The budget never lets the only voter be
// evicted, so it is moved whatever its volume.
std::optional<std::string> WhyEvacuate(const Observed& observed, const Member& voter) {
  const Spec& spec = observed.cluster.spec;
  if (!spec.replace_members || voter.phase != MemberPhase::kVoter) return std::nullopt;
  return spec.replicas == 1 ? DrainUnder(observed, voter) : DrainUnderLocalVolume(observed, voter);
}

}  // namespace

std::optional<std::string> DrainUnderLocalVolume(const Observed& observed, const Member& member) {
  const Pvc* pvc = Find(observed.pvcs, member.name);
  if (pvc == nullptr || pvc->local_node.empty()) return std::nullopt;
  return DrainUnder(observed, member);
}

std::optional<std::string> DrainWithNoSpareNode(const Observed& observed, const Member& voter) {
  const Spec& spec = observed.cluster.spec;
  // Under spread: Required, the scheduler keeps the pod off the other voters' nodes.
  if (!spec.replace_members || spec.spread == Spread::kRequired) return std::nullopt;
  const std::optional<std::string> drain = DrainUnder(observed, voter);
  if (!drain || voter.phase != MemberPhase::kVoter) return std::nullopt;
  return ProspectOfNewPod(observed, voter) == Prospect::kCrowds ? drain : std::nullopt;
}

std::optional<Step> AwaitSpareNode(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (const std::optional<std::string> drain = DrainWithNoSpareNode(observed, member)) {
      return Wait{"NoSpareNode",
                  *drain +
                      ". No voter can be evicted, because on any other node it would make "
                      "the cluster survive fewer failures; add a node, or end the drain"};
    }
  }
  return std::nullopt;
}

int MinAvailable(const Observed& observed) {
  // A drain must not take a survivor's node before its data is copied.
  if (IsFencedOff(*observed.state)) return static_cast<int>(observed.state->retired.size()) + 1;
  const std::vector<Member>& members = observed.state->members;
  int voters = std::ranges::count(members, MemberPhase::kVoter, &Member::phase);
  const Change* pending = PendingChange(*observed.state);
  if (pending != nullptr && pending->action == Action::kPromote) ++voters;
  const int quorum = Quorum(std::max(voters, observed.cluster.spec.replicas));
  const auto must_stay = [&](const Member& member) {
    return WhyEvacuate(observed, member) || DrainWithNoSpareNode(observed, member) ||
           (member.phase == MemberPhase::kVoter && VolumeGoesWithPod(observed, member.name));
  };
  return std::ranges::any_of(members, must_stay) ? std::max(quorum, voters) : quorum;
}

std::optional<std::string> WhyMove(const Observed& observed, const Member& voter) {
  if (const std::optional<Loss> loss = StorageLoss(observed, voter)) return loss->reason;
  if (std::optional<std::string> why = WhyEvacuate(observed, voter)) return why;
  return WhyNewVolume(observed, voter);
}

std::optional<Move> NextRescue(const Observed& observed) {
  for (const Member& voter : VotersInTurn(observed)) {
    const std::optional<Loss> loss = StorageLoss(observed, voter);
    if (loss && IsHealthy(observed, voter.id)) return Move{voter.id, loss->reason};
  }
  return std::nullopt;
}

std::optional<Move> NextUrgentMove(const Observed& observed) {
  if (IsCorruptionUnresolved(observed)) return std::nullopt;
  if (std::optional<Move> rescue = NextRescue(observed)) return rescue;
  for (const Member& voter : VotersInTurn(observed)) {
    if (const auto why = WhyEvacuate(observed, voter)) return Move{voter.id, *why};
  }
  return std::nullopt;
}

}  // namespace quorate::plan
