// A hibernated cluster has no pods. All else stays, even an operation that was in progress.
#include "operator/plan/lifecycle/hibernation.h"

#include <fmt/core.h>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/recovery/quorum_loss.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// The leader goes last, so that stopping causes no election.
std::optional<Step> StopNextPod(const Observed& observed) {
  const std::optional<WithLeader> with_leader = IfLeader(observed);
  const std::string leader = with_leader ? with_leader->leader_name() : "";
  std::optional<Step> last;
  for (const auto& [name, pod] : observed.pods) {
    if (pod.terminating) continue;
    last = Delete{ObjectKind::kPod, name, pod.uid};
    if (name != leader) break;
  }
  return last;
}

// If quorum is lost for good, the outage is no longer reported as a planned one.
std::optional<Step> GiveUpWaking(const WithState& cluster) {
  if (!cluster.state().waking_since) return std::nullopt;
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(cluster);
  if (!loss || !loss->proven) return std::nullopt;
  State state = cluster.state();
  state.waking_since.reset();
  return SaveState{state};
}

}  // namespace

std::optional<std::string> WhyStayAwake(const WithState& cluster) {
  if (!cluster.spec().hibernated) return std::nullopt;
  for (const Member& member : cluster.state().members) {
    const bool may_vote =
        member.phase != MemberPhase::kPlanned && member.phase != MemberPhase::kRemoved;
    if (!may_vote || !VolumeGoesWithPod(cluster, member.name)) continue;
    return fmt::format(
        "hibernation waits until {} is replaced, because its PVC is terminating and its data would "
        "go with its pod",
        member.name);
  }
  return std::nullopt;
}

// If a PVC is deleted while the pods are being stopped, the cluster wakes to move that member.
std::optional<Step> Hibernate(const WithState& cluster) {
  if (!cluster.spec().hibernated || WhyStayAwake(cluster)) return std::nullopt;
  if (!cluster.state().hibernated) {
    State state = cluster.state();
    state.hibernated = true;
    return SaveState{state, Event{"Hibernating", "stopping all members; their PVCs are kept"}};
  }
  if (std::optional<Step> step = StopNextPod(cluster)) return step;
  if (cluster.pods().empty()) return HibernatedWait();
  return Wait{"Hibernating", fmt::format("pod {} is terminating", cluster.pods().begin()->first)};
}

std::optional<Step> Wake(const WithState& cluster) {
  if (!cluster.state().hibernated) return GiveUpWaking(cluster);
  State state = cluster.state();
  state.hibernated = false;
  state.waking_since = cluster.now();
  // The time in hibernation does not count towards a new member's time limit.
  if (state.operation) state.operation->progressed_at = cluster.now();
  return SaveState{state, Event{"Waking", "starting all members on their PVCs"}};
}

std::optional<Step> FinishWaking(const WithLeader& cluster) {
  if (!cluster.state().waking_since) return std::nullopt;
  State state = cluster.state();
  state.waking_since.reset();
  return SaveState{state, Event{"Awake", "the members have elected a leader"}};
}

}  // namespace quorate::plan
