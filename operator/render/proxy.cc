#include "operator/render/proxy.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "member/common/base/hash.h"
#include "operator/model/accounts.h"
#include "operator/model/names.h"
#include "operator/render/objects.h"
#include "operator/render/pod.h"
#include "operator/render/pod_parts.h"

namespace quorate::render {
namespace {

using namespace model;

Json ProxyLabels(const Cluster& cluster) {
  return {{kClusterLabel, cluster.name}, {kProxyLabel, "true"}};
}

std::vector<std::string> ProxyArguments(const Cluster& cluster, const State& state,
                                        const std::string& endpoints) {
  std::vector<std::string> flags = {
      "grpc-proxy",
      "start",
      "--endpoints=" + endpoints,
      fmt::format("--listen-addr=0.0.0.0:{}", kClientPort),
      "--advertise-client-url=" + Addresses(cluster, state).ProxyUrl(),
      fmt::format("--metrics-addr=http://0.0.0.0:{}", kProbePort),
      fmt::format("--max-send-bytes={}", cluster.spec.config.max_request_bytes),
      fmt::format("--user={}", kProxyUser),
      FileFlag("password-file", "password"),
  };
  if (!cluster.spec.tls) return flags;
  flags.insert(
      flags.end(),
      {FileFlag("cacert", "ca.crt"), FileFlag("cert", "tls.crt"), FileFlag("key", "tls.key"),
       FileFlag("cert-file", kServerCertificateFile), FileFlag("key-file", kServerKeyFile),
       FileFlag("trusted-ca-file", "client-ca.crt")});
  if (!cluster.spec.require_client_certificates) flags.emplace_back("--client-cert-optional");
  return flags;
}

// Uses the last image that all voters ran, so an image that cannot start never reaches the proxies.
Json ProxyTemplate(const Cluster& cluster, const State& state, const std::string& endpoints) {
  Json container =
      BaseContainer("proxy", state.image, cluster.spec.proxy_resources, /*default_memory=*/"256Mi");
  AddTemplateEnv(cluster, container);
  AddArguments(ProxyArguments(cluster, state, endpoints), container);
  container["ports"] = {ContainerPort("client", kClientPort), ContainerPort("metrics", kProbePort)};
  Json spec = BasePodSpec(cluster);
  spec["containers"] = Json::array({container});
  spec["volumes"] = Json::array({TlsVolume(ProxyName(cluster))});
  PreferApart({{"matchLabels", ProxyLabels(cluster)}}, spec);
  Json metadata = {{"labels", ProxyLabels(cluster)}};
  metadata["labels"][kManagerLabel] = kManager;
  metadata["labels"]["app.kubernetes.io/name"] = "quorate-proxy";
  AddTemplateMetadata(cluster, metadata);
  return {{"metadata", metadata}, {"spec", spec}};
}

// A merge patch removes only what it names.
Json WithRemovals(const Json& seen, Json wanted) {
  if (!seen.is_object() || !wanted.is_object()) return wanted;
  for (const auto& [key, part] : seen.items()) {
    wanted[key] = WithRemovals(part, wanted.value(key, Json()));
  }
  return wanted;
}

}  // namespace

Json ProxyService(const Cluster& cluster, const State& state) {
  return {{"metadata", OwnedMetadata(cluster, state, ProxyName(cluster))},
          {"spec",
           {{"selector", ProxyLabels(cluster)},
            {"ports", Json::array({ServicePort("client", kClientPort)})}}}};
}

Json ProxyDeployment(const Cluster& cluster, const State& state, const std::string& endpoints) {
  const Json pod = ProxyTemplate(cluster, state, endpoints);
  Json metadata = OwnedMetadata(cluster, state, ProxyName(cluster));
  metadata["annotations"][kSettingsAnnotation] = Hex(Checksum(pod.dump()));
  return {{"metadata", metadata},
          {"spec",
           {{"replicas", cluster.spec.hibernated ? 0 : cluster.spec.proxy_replicas},
            {"selector", {{"matchLabels", ProxyLabels(cluster)}}},
            {"template", pod}}}};
}

Json ProxyPatch(const Json& seen, const Json& wanted) {
  Json patch = wanted;
  for (const char* field : {"selector", "template"}) {
    if (!wanted["spec"].contains(field)) continue;
    patch["spec"][field] = WithRemovals(seen["spec"].value(field, Json()), wanted["spec"][field]);
  }
  return patch;
}

}  // namespace quorate::render
