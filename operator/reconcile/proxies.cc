#include "operator/reconcile/proxies.h"

#include <algorithm>

#include "operator/reconcile/fields.h"
#include "operator/render/objects.h"
#include "operator/render/proxy.h"

namespace quorate::reconcile {
namespace {

using model::ProxyPart;

const kube::Kind& KindOf(ProxyPart part) {
  return part == ProxyPart::kService ? kube::kService : kube::kDeployment;
}

kube::Object FindProxyPart(const kube::Kind& kind, const View& view) {
  return view.snapshot.Find(kind, ProxyName(view.observed.cluster));
}

// The name by which the members' certificate can be verified, which may be the owner's choice.
std::string ProxyEndpoints(const View& view) {
  const kube::Object secret = FindProxyPart(kube::kSecret, view);
  return secret ? render::ReadSecret(*secret)["endpoints"] : "";
}

Json WantedProxyPart(ProxyPart part, const View& view) {
  const model::Observed& observed = view.observed;
  return part == ProxyPart::kService
             ? render::ProxyService(observed.cluster, *observed.state)
             : render::ProxyDeployment(observed.cluster, *observed.state, ProxyEndpoints(view));
}

std::optional<model::ManagedObject> ObserveProxyPart(ProxyPart part, const View& view) {
  const kube::Object seen = FindProxyPart(KindOf(part), view);
  if (!seen) return std::nullopt;
  Json wanted = WantedProxyPart(part, view);
  // Its digest stands for it.
  wanted["spec"].erase("template");
  return model::ManagedObject{kube::UidOf(*seen), render::Satisfies(*seen, wanted),
                              IsTerminating(*seen)};
}

// The status does not say which of the ready pods are of the newest template.
int ReadyProxies(const Json& deployment) {
  if (At(deployment, "/status/observedGeneration") != At(deployment, "/metadata/generation")) {
    return 0;
  }
  const auto count = [&](const char* field) { return deployment["status"].value(field, 0); };
  return std::max(0, count("readyReplicas") - (count("replicas") - count("updatedReplicas")));
}

}  // namespace

void ObserveProxies(View& view) {
  model::Proxies& proxies = view.observed.proxies;
  proxies.has_secret = !ProxyEndpoints(view).empty();
  proxies.service = ObserveProxyPart(ProxyPart::kService, view);
  proxies.deployment = ObserveProxyPart(ProxyPart::kDeployment, view);
  const kube::Object deployment = FindProxyPart(kube::kDeployment, view);
  if (!deployment || !deployment->contains("status")) return;
  proxies.ready = ReadyProxies(*deployment);
  proxies.problem = TextAt(ConditionOf(*deployment, "ReplicaFailure"), "/message");
}

absl::Status WriteProxyPart(const model::SetProxyPart& step, const View& view, Store& store) {
  const kube::Kind& kind = KindOf(step.part);
  const kube::Object seen = FindProxyPart(kind, view);
  if (!step.present) return store.Delete(kind, kube::KeyOf(*seen).name, kube::UidOf(*seen));
  const Json wanted = WantedProxyPart(step.part, view);
  return seen ? store.Patch(kind, *seen, render::ProxyPatch(*seen, wanted))
              : store.Create(kind, wanted);
}

}  // namespace quorate::reconcile
