#include "operator/observe/proxies.h"

#include <algorithm>

#include "operator/render/objects.h"
#include "operator/render/proxy.h"
#include "operator/resources/fields.h"

namespace quorate::observe {
namespace {

using namespace resources;
using model::ProxyPart;

// The name by which the members' certificate can be verified, which the user may have chosen.
std::string ProxyEndpoints(const View& view) {
  const kube::Object secret = FindProxyPart(kube::kSecret, view);
  return secret ? render::ReadSecret(*secret)["endpoints"] : "";
}

std::optional<model::ManagedObject> ObserveProxyPart(ProxyPart part, const View& view) {
  const kube::Object seen = FindProxyPart(KindOf(part), view);
  if (!seen) return std::nullopt;
  Json wanted = WantedProxyPart(part, view);
  // The template is compared through its digest.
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

const kube::Kind& KindOf(ProxyPart part) {
  return part == ProxyPart::kService ? kube::kService : kube::kDeployment;
}

kube::Object FindProxyPart(const kube::Kind& kind, const View& view) {
  return view.objects.Find(kind, ProxyName(view.observed.cluster));
}

Json WantedProxyPart(ProxyPart part, const View& view) {
  const model::Observed& observed = view.observed;
  return part == ProxyPart::kService
             ? render::ProxyService(observed.cluster, *observed.state)
             : render::ProxyDeployment(observed.cluster, *observed.state, ProxyEndpoints(view));
}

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

}  // namespace quorate::observe
