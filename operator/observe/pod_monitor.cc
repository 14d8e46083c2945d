#include "operator/observe/pod_monitor.h"

#include "operator/render/objects.h"
#include "operator/render/pod_monitor.h"
#include "operator/resources/fields.h"

namespace quorate::observe {

using namespace resources;

void ObservePodMonitor(View& view) {
  model::Observed& observed = view.observed;
  const kube::Object seen = view.objects.Find(kube::kPodMonitor, observed.cluster.name);
  if (!seen) return;
  observed.pod_monitor = {
      .uid = kube::UidOf(*seen),
      .current = render::Satisfies(*seen, render::PodMonitor(observed.cluster, *observed.state)),
      .terminating = IsTerminating(*seen)};
}

}  // namespace quorate::observe
