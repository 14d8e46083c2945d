// A hibernated cluster has no pods. All else stays, even an operation that was under way.
#include "operator/plan/hibernation.h"

#include <fmt/core.h>

#include "operator/plan/health.h"
#include "operator/plan/quorum_loss.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// The leader goes last, so that stopping causes no election.
std::optional<Step> StopNextPod(const Observed& observed) {
  const std::string leader = Leader(observed) != nullptr ? LeaderName(observed) : "";
  std::optional<Step> last;
  for (const auto& [name, pod] : observed.pods) {
    if (pod.terminating) continue;
    last = Delete{ObjectKind::kPod, name, pod.uid};
    if (name != leader) break;
  }
  return last;
}

// The outage is then no longer one that was planned.
std::optional<Step> GiveUpWaking(const Observed& observed) {
  if (!observed.state->waking_since) return std::nullopt;
  const std::optional<QuorumLoss> loss = AssessQuorumLoss(observed);
  if (!loss || !loss->proven) return std::nullopt;
  State state = *observed.state;
  state.waking_since.reset();
  return SaveState{state};
}

}  // namespace

std::optional<std::string> WhyStayAwake(const Observed& observed) {
  if (!observed.cluster.spec.hibernated) return std::nullopt;
  for (const Member& member : observed.state->members) {
    const bool may_vote =
        member.phase != MemberPhase::kPlanned && member.phase != MemberPhase::kRemoved;
    if (!may_vote || !VolumeGoesWithPod(observed, member.name)) continue;
    return fmt::format(
        "hibernation waits until {} is replaced, because its claim is terminating and its data "
        "would go with its pod",
        member.name);
  }
  return std::nullopt;
}

// If a claim is deleted while the pods are being stopped, the cluster wakes to move that member.
std::optional<Step> Hibernate(const Observed& observed) {
  if (!observed.cluster.spec.hibernated || WhyStayAwake(observed)) return std::nullopt;
  if (!observed.state->hibernated) {
    State state = *observed.state;
    state.hibernated = true;
    return SaveState{state, Event{"Hibernating", "stopping all members; their claims are kept"}};
  }
  if (std::optional<Step> step = StopNextPod(observed)) return step;
  if (observed.pods.empty()) return Asleep();
  return Wait{"Hibernating", fmt::format("pod {} is terminating", observed.pods.begin()->first)};
}

std::optional<Step> Wake(const Observed& observed) {
  if (!observed.state->hibernated) return GiveUpWaking(observed);
  State state = *observed.state;
  state.hibernated = false;
  state.waking_since = observed.now;
  // The time asleep counts against no newcomer.
  if (state.operation) state.operation->progressed_at = observed.now;
  return SaveState{state, Event{"Waking", "starting all members on their claims"}};
}

std::optional<Step> FinishWaking(const Observed& observed) {
  if (!observed.state->waking_since) return std::nullopt;
  State state = *observed.state;
  state.waking_since.reset();
  return SaveState{state, Event{"Awake", "the members have elected a leader"}};
}

}  // namespace quorate::plan
