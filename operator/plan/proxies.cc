// The Service and the Deployment of spec.proxy. Their Secret and their user are kept like any
// user's.
#include <fmt/core.h>

#include "operator/model/wording.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

std::optional<Step> KeepProxyPart(const Observed& observed, ProxyPart part,
                                  const std::optional<Object>& object) {
  const bool wanted = observed.cluster.spec.proxy_replicas > 0;
  if (object ? object->terminating || (wanted && object->current) : !wanted) return std::nullopt;
  const bool can_start = observed.state->bootstrapped && observed.proxies.has_secret;
  if (wanted && !can_start) return std::nullopt;
  return IfDue(observed, SetProxyPart{part, wanted});
}

}  // namespace

std::optional<Step> KeepProxies(const Observed& observed) {
  const Proxies& proxies = observed.proxies;
  if (auto step = KeepProxyPart(observed, ProxyPart::kService, proxies.service)) return step;
  return KeepProxyPart(observed, ProxyPart::kDeployment, proxies.deployment);
}

std::optional<Step> AwaitProxies(const Observed& observed) {
  const Proxies& proxies = observed.proxies;
  const int wanted = observed.cluster.spec.proxy_replicas;
  if (proxies.ready >= wanted) return std::nullopt;
  return Wait{"ProxiesNotReady",
              fmt::format("{} of {} ready; {}", proxies.ready, Counted(wanted, "proxy", "proxies"),
                          proxies.trouble.empty()
                              ? "see the pods of Deployment " + ProxyName(observed.cluster)
                              : proxies.trouble)};
}

}  // namespace quorate::plan
