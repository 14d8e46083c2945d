#include "operator/plan/membership/backoff.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// A single failure may be chance, and should not delay a repair.
std::chrono::seconds PauseAfter(int failures, const Spec& spec) {
  using std::chrono::seconds;
  if (failures < 2) return {};
  const seconds longest = std::clamp(spec.unreachable_for, seconds(30), seconds(300));
  return std::min(seconds(10 << std::min(failures - 2, 5)), longest);
}

}  // namespace

void CountFailedMember(State& state, Time now, const std::string& cause) {
  state.backoff = {state.backoff.failures + 1, now, cause};
}

std::optional<Wait> BackingOff(const WithState& cluster) {
  const Backoff& backoff = cluster.state().backoff;
  const std::chrono::seconds pause = PauseAfter(backoff.failures, cluster.spec());
  if (pause.count() == 0 || cluster.now() >= backoff.last_at + pause) return std::nullopt;
  return Wait{"BackingOff", fmt::format("{} new members have failed in a row, so the next is "
                                        "created after {}. The last failure: {}",
                                        backoff.failures, FormatDuration(pause), backoff.cause)};
}

}  // namespace quorate::plan
