#include "operator/plan/pods.h"

#include "operator/plan/redundancy.h"
#include "operator/plan/requests.h"
#include "operator/plan/restarts.h"
#include "operator/plan/storage.h"

namespace quorate::plan {
namespace {

// A pod on a dead node says that it is ready until Kubernetes gives the node up, most of a minute
// later. Only a leader can tell that from the operator's own blindness. The pod of a stalled or
// diverged member says so too, until its probe has failed a few times.
bool IsReadyInNameOnly(const Observed& observed, const Member& member) {
  const Pod* pod = Find(observed.pods, member.name);
  if (pod == nullptr || !pod->ready) return false;
  if (const Report* report = Find(observed.reports, member.name)) {
    return report->stalled() || report->state == MemberState::kDiverged;
  }
  if (Leader(observed) == nullptr) return pod->role == Role::kNone;
  return !ProgressOf(observed, member.id).active;
}

// A rebuilt state takes every claim for a voter's. One that the cluster has never heard of is kept
// until its pod has shown that it holds no data.
bool AwaitsExamination(const Observed& observed, const Pvc& pvc) {
  const Member* member = FindMember(*observed.state, pvc.member_id);
  if (member == nullptr || member->phase != MemberPhase::kVoter) return false;
  if (Leader(observed) == nullptr || OldData(observed)) return false;
  const Configuration& current = Current(observed);
  return FindConfigMember(current, member->id) == nullptr && !current.removed.contains(member->id);
}

Placement PlaceBySpec(const Observed& observed, const Pvc& pvc) {
  if (!pvc.local_node.empty()) return {.pinned = true};
  if (observed.cluster.spec.spread != Spread::kRequired) return {};
  // The real voters may have a node each, and leave none for it.
  if (AwaitsExamination(observed, pvc)) return {.pinned = true};
  // A volume that is bound has its zone already, and a rule about zones could only strand its pod.
  // Where no node has a zone, the scheduler would find no node at all.
  Placement placement{.over_zones = !pvc.bound && observed.zones > 0};
  const std::optional<Operation>& operation = observed.state->operation;
  for (const Member& other : observed.state->members) {
    const Pvc* theirs = Find(observed.pvcs, other.name);
    const bool makes_way = other.slot == pvc.slot && operation && operation->replaces == other.id;
    if (makes_way || other.phase > MemberPhase::kVoter || theirs == nullptr) continue;
    if (!theirs->local_node.empty()) placement.reserved_nodes.insert(theirs->local_node);
  }
  return placement;
}

// A rule about zones could strand the pod of a volume that is bound. Such a newcomer is judged
// where it lands. A restarted voter is steered only briefly: the better nodes may have no room, and
// a crowded voter is better than none.
Placement Place(const Observed& observed, const Pvc& pvc) {
  Placement placement = PlaceBySpec(observed, pvc);
  if (placement.pinned) return placement;
  CrowdedPlaces crowded = IsAwayBriefly(observed, pvc.member_id) && !pvc.zonal
                              ? PlacesWorseThanOpen(observed, pvc.member_id)
                              : PlacesToAvoid(observed, pvc.member_id, /*by_zone=*/!pvc.bound);
  placement.reserved_nodes.merge(crowded.nodes);
  placement.avoided_zones = std::move(crowded.zones);
  return placement;
}

}  // namespace

Role RoleOf(const Observed& observed, const Member& member) {
  const Change* pending = PendingChange(*observed.state);
  const bool leaving =
      pending != nullptr && pending->action == Action::kRemove && pending->subject.id == member.id;
  if (leaving || member.phase == MemberPhase::kRemoved) return Role::kNone;
  if (member.phase != MemberPhase::kVoter) return Role::kLearner;
  const bool makes_way = IsAboutToRestart(observed, member) && observed.cluster.spec.replicas > 1;
  return makes_way || IsReadyInNameOnly(observed, member) ? Role::kNone : Role::kVoter;
}

StartPod PodFor(const Observed& observed, const Member& member, const Pvc& pvc) {
  const State& state = *observed.state;
  StartPod start{member, RoleOf(observed, member), Place(observed, pvc),
                 UsableBytes(observed, pvc)};
  // Until it has been moved, a member is of more use on a cordoned node than nowhere.
  start.placement.despite_cordon = start.placement.pinned &&
                                   member.phase != MemberPhase::kPlanned &&
                                   observed.cluster.spec.replace_members;
  const Member* replaced = state.operation ? FindMember(state, state.operation->replaces) : nullptr;
  if (replaced != nullptr && replaced->slot == member.slot && IsJoiner(state, member.id)) {
    start.placement.only_nodes = state.operation->destinations;
  }
  if (const TakenRequest* restart = Running(state, RequestType::kRestart)) {
    start.restart_request = restart->request.uid;
  }
  return start;
}

bool IsMisplaced(const Observed& observed, const Pod& pod, const Pvc& pvc) {
  if (!pod.node.empty() || pod.trouble.empty()) return false;
  const Placement placement = Place(observed, pvc);
  return pod.avoided_nodes != placement.reserved_nodes ||
         pod.avoided_zones != placement.avoided_zones || (placement.pinned && !pod.pinned);
}

}  // namespace quorate::plan
