#include "operator/plan/objects/monitoring.h"

#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {

// A failed write is skipped until its retry is due, so that it blocks nothing else.
std::optional<Step> EnsurePodMonitor(const WithState& cluster) {
  const SetPodMonitor step{.present = cluster.spec().pod_monitor};
  const std::optional<ManagedObject>& monitor = cluster.observed().pod_monitor;
  const bool as_wanted =
      step.present ? monitor && monitor->current : !monitor || monitor->terminating;
  if (as_wanted) return std::nullopt;
  return IfDue(cluster, step);
}

}  // namespace quorate::plan
