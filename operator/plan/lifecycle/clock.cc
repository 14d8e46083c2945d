#include "operator/plan/lifecycle/clock.h"

#include <algorithm>

#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// A smaller difference between clocks costs only a short wait.
constexpr std::chrono::seconds kClockTolerance(5);

}  // namespace

// A wait that starts from a time in the future would last until the clock has caught up with it.
std::optional<Step> CorrectFutureTimes(const WithState& cluster) {
  const auto for_each_start = [](auto& state, const auto& visit) {
    if (state.operation) visit(state.operation->progressed_at);
    if (state.waking_since) visit(*state.waking_since);
    visit(state.backoff.last_at);
    for (auto& [node, since] : state.missing_nodes) visit(since);
    if (state.recovery && state.recovery->new_cluster) {
      visit(state.recovery->new_cluster->planned_at);
    }
    if (state.recovery) visit(state.recovery->restore.at);
    visit(state.attempts.last_at);
    for (auto& operation : state.history) visit(operation.progressed_at);
    for (auto& request : state.requests) {
      if (request.outcome == Outcome::kRunning) visit(request.started_at);
    }
    for (auto& retired_member : state.retired) {
      if (retired_member.silent_since) visit(*retired_member.silent_since);
    }
  };
  bool wrong = false;
  for_each_start(cluster.state(),
                 [&](Time time) { wrong |= time > cluster.now() + kClockTolerance; });
  if (!wrong) return std::nullopt;
  State state = cluster.state();
  for_each_start(state, [&](Time& time) { time = std::min(time, cluster.now()); });
  return SaveState{state};
}

}  // namespace quorate::plan
