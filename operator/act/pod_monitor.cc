#include "operator/act/pod_monitor.h"

#include <nlohmann/json.hpp>

#include "operator/render/pod_monitor.h"

namespace quorate::act {

absl::Status Execute(const model::SetPodMonitor& step, const observe::View& view,
                     io::ObjectClient& client) {
  const model::Cluster& cluster = view.observed.cluster;
  const model::State& state = *view.observed.state;
  const kube::Object seen = view.objects.Find(kube::kPodMonitor, cluster.name);
  if (!step.present) return client.Delete(kube::kPodMonitor, cluster.name, kube::UidOf(*seen));
  if (seen) {
    return client.Patch(kube::kPodMonitor, *seen, render::PodMonitorPatch(cluster, state, *seen));
  }
  absl::Status created = client.Create(kube::kPodMonitor, render::PodMonitor(cluster, state));
  if (!absl::IsNotFound(created)) return created;
  return absl::FailedPreconditionError(
      "Kubernetes does not know this kind; install the Prometheus operator, or set "
      "spec.monitoring.podMonitor to false");
}

}  // namespace quorate::act
