#include "operator/plan/objects/proxies.h"

#include <fmt/core.h>

#include "operator/model/wording.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

std::optional<Step> EnsureProxyPart(const WithState& cluster, ProxyPart part,
                                    const std::optional<ManagedObject>& object) {
  const bool wanted = cluster.spec().proxy_replicas > 0;
  if (object ? object->terminating || (wanted && object->current) : !wanted) return std::nullopt;
  const bool can_start = cluster.state().bootstrapped && cluster.observed().proxies.has_secret;
  if (wanted && !can_start) return std::nullopt;
  return IfDue(cluster, SetProxyPart{part, wanted});
}

}  // namespace

std::optional<Step> EnsureProxies(const WithState& cluster) {
  const Proxies& proxies = cluster.observed().proxies;
  if (auto step = EnsureProxyPart(cluster, ProxyPart::kService, proxies.service)) return step;
  return EnsureProxyPart(cluster, ProxyPart::kDeployment, proxies.deployment);
}

std::optional<Step> AwaitProxies(const Idle& cluster) {
  const Proxies& proxies = cluster.observed().proxies;
  const int wanted = cluster.spec().proxy_replicas;
  // Their user can be made only after a promotion.
  if (proxies.ready >= wanted || cluster.leader().follow.standby) return std::nullopt;
  return Wait{"ProxiesNotReady",
              fmt::format("{} of {} ready; {}", proxies.ready, Counted(wanted, "proxy", "proxies"),
                          proxies.problem.empty()
                              ? "see the pods of Deployment " + ProxyName(cluster.resource())
                              : proxies.problem)};
}

}  // namespace quorate::plan
