// A hibernated cluster has no pods. All else stays, even an operation that was under way.
#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/health.h"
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

// A claim that has been deleted lasts only as long as its pod, and the quorum may need that copy.
bool WouldLoseQuorumForGood(const Observed& observed) {
  if (Leader(observed) == nullptr) return false;
  const std::vector<Seat> voters = Voters(Current(observed));
  const auto goes_with_pod = [&](const Seat& voter) {
    const Claim* claim = Find(observed.claims, voter.name);
    return claim != nullptr && claim->terminating && IsHealthy(observed, voter.id);
  };
  return std::ssize(voters) - std::ranges::count_if(voters, goes_with_pod) <
         Quorum(std::ssize(voters));
}

}  // namespace

std::optional<Step> Hibernate(const Observed& observed) {
  if (!observed.cluster.spec.hibernated) return std::nullopt;
  if (!observed.state->hibernated) {
    // The rules below move those members first.
    if (WouldLoseQuorumForGood(observed)) return std::nullopt;
    State state = *observed.state;
    state.hibernated = true;
    return SaveState{state, Notice{"Hibernating", "stopping all members; their claims are kept"}};
  }
  if (std::optional<Step> step = StopNextPod(observed)) return step;
  if (observed.pods.empty()) return Asleep();
  return Wait{"Hibernating", fmt::format("pod {} is terminating", observed.pods.begin()->first)};
}

std::optional<Step> Wake(const Observed& observed) {
  if (!observed.state->hibernated) return std::nullopt;
  State state = *observed.state;
  state.hibernated = false;
  state.waking_since = observed.now;
  // The time asleep counts against no newcomer.
  if (state.operation) state.operation->progressed_at = observed.now;
  return SaveState{state, Notice{"Waking", "starting all members on their claims"}};
}

std::optional<Step> FinishWaking(const Observed& observed) {
  if (!observed.state->waking_since) return std::nullopt;
  State state = *observed.state;
  state.waking_since.reset();
  return SaveState{state, Notice{"Awake", "the members have elected a leader"}};
}

}  // namespace quorate::plan
