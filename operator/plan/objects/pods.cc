#include "operator/plan/objects/pods.h"

#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/membership/rolling_restart.h"
#include "operator/plan/objects/storage.h"
#include "operator/plan/queries/agreement.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// A pod on a dead node stays Ready until Kubernetes gives the node up, most of a minute later. Only
// the leader can tell a dead node from one that just the operator cannot reach. The pod of a
// stalled or diverged member also stays Ready, until its probe has failed a few times.
bool HasStaleReadiness(const Observed& observed, const Member& member) {
  const Pod* pod = Find(observed.pods, member.name);
  if (pod == nullptr || !pod->ready) return false;
  if (const Report* report = Find(observed.reports, member.name)) {
    return report->stalled() || report->state == MemberState::kDiverged;
  }
  const std::optional<WithLeader> with_leader = IfLeader(observed);
  if (!with_leader) return pod->role == Role::kNone;
  return !ProgressOf(*with_leader, member.id).active;
}

// A rebuilt state treats every PVC as a voter's. A PVC whose member was never in the configuration
// is kept until its pod has shown that it holds no data.
bool AwaitsExamination(const WithState& cluster, const Pvc& pvc) {
  const Member* member = FindMember(cluster.state(), pvc.member_id);
  if (member == nullptr || member->phase != MemberPhase::kVoter) return false;
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (!with_leader || WhyLeaderIsBehind(*with_leader)) return false;
  const Configuration& current = with_leader->configuration();
  return FindConfigMember(current, member->id) == nullptr && !current.removed.contains(member->id);
}

Placement PlaceBySpec(const WithState& cluster, const Pvc& pvc) {
  if (!pvc.local_node.empty()) return {.pinned = true};
  if (cluster.spec().spread != Spread::kRequired) return {};
  // The real voters may have a node each, and leave no node for this pod.
  if (AwaitsExamination(cluster, pvc)) return {.pinned = true};
  // A volume that is bound has its zone already, and a rule about zones could only strand its pod.
  // Where no node has a zone, the scheduler would find no node at all.
  Placement placement{.over_zones = !pvc.bound && cluster.observed().zones > 0};
  const std::optional<Operation>& operation = cluster.state().operation;
  for (const Member& other : cluster.state().members) {
    const Pvc* theirs = Find(cluster.pvcs(), other.name);
    const bool makes_way = other.slot == pvc.slot && operation && operation->replaces == other.id;
    if (makes_way || other.phase > MemberPhase::kVoter || theirs == nullptr) continue;
    if (!theirs->local_node.empty()) placement.reserved_nodes.insert(theirs->local_node);
  }
  return placement;
}

// A rule about zones could strand the pod of a bound volume, so such a new member is checked after
// it is scheduled. A restarted voter is steered only briefly: the better nodes may have no room,
// and a crowded voter is better than a missing one.
Placement Place(const WithState& cluster, const Pvc& pvc) {
  Placement placement = PlaceBySpec(cluster, pvc);
  if (placement.pinned) return placement;
  CrowdedPlaces crowded = IsAwayBriefly(cluster, pvc.member_id) && !pvc.zonal
                              ? PlacesWorseThanOpen(cluster, pvc.member_id)
                              : PlacesToAvoid(cluster, pvc.member_id, /*by_zone=*/!pvc.bound);
  placement.reserved_nodes.merge(crowded.nodes);
  placement.avoided_zones = std::move(crowded.zones);
  return placement;
}

}  // namespace

Role RoleOf(const WithState& cluster, const Member& member) {
  const MembershipChange* pending = PendingChange(cluster.state());
  const bool leaving =
      pending != nullptr && pending->action == Action::kRemove && pending->subject.id == member.id;
  if (leaving || member.phase == MemberPhase::kRemoved) return Role::kNone;
  if (member.phase != MemberPhase::kVoter) return Role::kLearner;
  const bool makes_way = IsAboutToRestart(cluster, member) && cluster.spec().replicas > 1;
  return makes_way || HasStaleReadiness(cluster, member) ? Role::kNone : Role::kVoter;
}

StartPod PodFor(const WithState& cluster, const Member& member, const Pvc& pvc) {
  const State& state = cluster.state();
  StartPod start{member, RoleOf(cluster, member), Place(cluster, pvc), UsableBytes(cluster, pvc)};
  // Until the member has been moved, running on a cordoned node is better than not running.
  start.placement.despite_cordon = start.placement.pinned &&
                                   member.phase != MemberPhase::kPlanned &&
                                   cluster.spec().replace_members;
  const Member* replaced = state.operation ? FindMember(state, state.operation->replaces) : nullptr;
  if (replaced != nullptr && replaced->slot == member.slot && IsNewMember(state, member.id)) {
    start.placement.only_nodes = state.operation->destinations;
  }
  if (const RequestRecord* restart = RunningRequest(state, RequestType::kRestart)) {
    start.restart_request = restart->request.uid;
  }
  return start;
}

bool IsMisplaced(const WithState& cluster, const Pod& pod, const Pvc& pvc) {
  if (!pod.node.empty() || pod.problem.empty()) return false;
  const Placement placement = Place(cluster, pvc);
  return pod.avoided_nodes != placement.reserved_nodes ||
         pod.avoided_zones != placement.avoided_zones || (placement.pinned && !pod.pinned);
}

}  // namespace quorate::plan
