#include "operator/plan/rules.h"

namespace quorate::plan {

// A failure is passed over until its retry is due, so that it holds up nothing else.
std::optional<Step> KeepPodMonitor(const Observed& observed) {
  const SetPodMonitor step{.present = observed.cluster.spec.pod_monitor};
  const std::optional<Object>& monitor = observed.pod_monitor;
  const bool as_wanted =
      step.present ? monitor && monitor->current : !monitor || monitor->terminating;
  if (as_wanted) return std::nullopt;
  return IfDue(observed, step);
}

}  // namespace quorate::plan
