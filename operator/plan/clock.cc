// The state's times come from the clocks of whichever nodes the operator has run on.
#include <algorithm>

#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// Clocks that differ by less cost no more than a short wait.
constexpr std::chrono::seconds kClockTolerance(5);

}  // namespace

// A wait that starts from a time in the future would last until the clock has caught up with it.
std::optional<Step> CorrectFutureTimes(const Observed& observed) {
  const auto for_each_start = [](auto& state, const auto& visit) {
    if (state.operation) visit(state.operation->progressed_at);
    if (state.waking_since) visit(*state.waking_since);
    visit(state.backoff.last_at);
    for (auto& [node, since] : state.missing_nodes) visit(since);
    if (state.recovery && state.recovery->successor) visit(state.recovery->successor->planned_at);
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
  for_each_start(*observed.state,
                 [&](Time time) { wrong |= time > observed.now + kClockTolerance; });
  if (!wrong) return std::nullopt;
  State state = *observed.state;
  for_each_start(state, [&](Time& time) { time = std::min(time, observed.now); });
  return SaveState{state};
}

}  // namespace quorate::plan
