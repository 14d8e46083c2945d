#include "operator/plan/membership/moves.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/objects/storage.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/recovery/restore.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

std::optional<std::string> DrainUnder(const Observed& observed, const Member& member) {
  const std::string name = NodeOf(observed, member.name);
  const Node* node = Find(observed.nodes, name);
  if (node == nullptr || node->drain.empty()) return std::nullopt;
  return fmt::format("{} is on node {}, which {}", member.name, name, node->drain);
}

// Why the voter must be moved before its pod is evicted. The PDB never lets a cluster's only voter
// be evicted, so that voter is moved whatever its kind of volume.
std::optional<std::string> WhyEvacuate(const Observed& observed, const Member& voter) {
  const Spec& spec = observed.cluster.spec;
  if (!spec.replace_members || voter.phase != MemberPhase::kVoter) return std::nullopt;
  return spec.replicas == 1 ? DrainUnder(observed, voter) : DrainUnderLocalVolume(observed, voter);
}

Step BeginMoving(const Idle& cluster, const Move& move) {
  return BeginOperation(
      cluster,
      {.kind = OperationKind::kMoveMember, .reason = move.reason, .replaces = move.member});
}

}  // namespace

std::optional<std::string> DrainUnderLocalVolume(const Observed& observed, const Member& member) {
  const Pvc* pvc = Find(observed.pvcs, member.name);
  if (pvc == nullptr || pvc->local_node.empty()) return std::nullopt;
  return DrainUnder(observed, member);
}

std::optional<std::string> DrainWithNoSpareNode(const WithState& cluster, const Member& voter) {
  const Spec& spec = cluster.spec();
  // Under spread: Required, the scheduler keeps the pod off the other voters' nodes.
  if (!spec.replace_members || spec.spread == Spread::kRequired) return std::nullopt;
  const std::optional<std::string> drain = DrainUnder(cluster, voter);
  if (!drain || voter.phase != MemberPhase::kVoter) return std::nullopt;
  return PredictRescheduling(cluster, voter) == Rescheduling::kCrowds ? drain : std::nullopt;
}

std::optional<Step> AwaitSpareNode(const Idle& cluster) {
  for (const Member& member : cluster.state().members) {
    if (const std::optional<std::string> drain = DrainWithNoSpareNode(cluster, member)) {
      return Wait{"NoSpareNode",
                  *drain +
                      ". No voter can be evicted, because on any other node it would make "
                      "the cluster survive fewer failures; add a node, or end the drain"};
    }
  }
  return std::nullopt;
}

int MinAvailable(const WithState& cluster) {
  // A drain must not take a survivor's node before its data is copied.
  if (IsFencedOff(cluster.state())) return static_cast<int>(cluster.state().retired.size()) + 1;
  const std::vector<Member>& members = cluster.state().members;
  int voters = std::ranges::count(members, MemberPhase::kVoter, &Member::phase);
  const MembershipChange* pending = PendingChange(cluster.state());
  if (pending != nullptr && pending->action == Action::kPromote) ++voters;
  const int quorum = Quorum(std::max(voters, cluster.spec().replicas));
  const auto must_stay = [&](const Member& member) {
    return WhyEvacuate(cluster, member) || DrainWithNoSpareNode(cluster, member) ||
           (member.phase == MemberPhase::kVoter && VolumeGoesWithPod(cluster, member.name));
  };
  return std::ranges::any_of(members, must_stay) ? std::max(quorum, voters) : quorum;
}

std::optional<std::string> WhyMove(const WithState& cluster, const Member& voter) {
  if (const std::optional<Loss> loss = StorageLoss(cluster, voter)) return loss->reason;
  if (std::optional<std::string> why = WhyEvacuate(cluster, voter)) return why;
  return WhyNewVolume(cluster, voter);
}

std::optional<Move> NextMoveBeforeRestart(const WithLeader& cluster) {
  for (const Member& voter : VotersInDisruptionOrder(cluster)) {
    const std::optional<Loss> loss = StorageLoss(cluster, voter);
    if (loss && IsHealthy(cluster, voter.id)) return Move{voter.id, loss->reason};
  }
  return std::nullopt;
}

std::optional<Move> NextUrgentMove(const WithLeader& cluster) {
  if (IsCorruptionUnresolved(cluster)) return std::nullopt;
  if (std::optional<Move> rescue = NextMoveBeforeRestart(cluster)) return rescue;
  for (const Member& voter : VotersInDisruptionOrder(cluster)) {
    if (const auto why = WhyEvacuate(cluster, voter)) return Move{voter.id, *why};
  }
  return std::nullopt;
}

std::optional<Step> BeginUrgentMove(const Idle& cluster) {
  const std::optional<Move> move = NextUrgentMove(cluster);
  if (!move || (IsBeingRestored(cluster) && !NextMoveBeforeRestart(cluster))) return std::nullopt;
  return BeginMoving(cluster, *move);
}

std::optional<Step> BeginMoveToNewVolume(const Idle& cluster) {
  for (const Member& voter : VotersInDisruptionOrder(cluster)) {
    if (const auto why = WhyNewVolume(cluster, voter))
      return BeginMoving(cluster, {voter.id, *why});
  }
  return std::nullopt;
}

}  // namespace quorate::plan
