#include "operator/render/pod.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "operator/model/names.h"
#include "operator/model/quantity.h"
#include "operator/render/backup.h"
#include "operator/render/pod_parts.h"

namespace quorate::render {
namespace {

using namespace model;

constexpr char kRequired[] = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr char kSafeToEvict[] = "cluster-autoscaler.kubernetes.io/safe-to-evict";

// The operator and the members call these ports by pod IP and with certificates of their own, which
// Istio's strict mode would refuse.
void BypassIstio(Json& annotations) {
  for (const char* name : {"traffic.sidecar.istio.io/excludeInboundPorts",
                           "traffic.sidecar.istio.io/excludeOutboundPorts"}) {
    const std::string own = annotations.value(name, "");
    annotations[name] =
        fmt::format("{}{}{},{}", own, own.empty() ? "" : ",", kPeerPort, kAdminPort);
  }
}

std::string ListenFlag(const char* flag, const std::string& scheme, int port) {
  return fmt::format("--{}={}://0.0.0.0:{}", flag, scheme, port);
}

// A member that receives a snapshot holds two copies of the database at once. The rest of the
// volume is for the log and the file system, which take a larger share of a small volume.
int64_t Quota(int64_t volume_bytes) {
  constexpr int64_t kMinOverhead = 28 << 20;
  return std::clamp((volume_bytes - kMinOverhead) / 2, volume_bytes / 4, volume_bytes / 5 * 2);
}

int64_t VolumeBytes(const Cluster& cluster, const StartPod& start) {
  return start.volume_bytes.value_or(Bytes(cluster.spec.storage_size));
}

std::vector<std::string> Flags(const Cluster& cluster, const State& state, const StartPod& start) {
  const Member& member = start.member;
  const Addresses addresses(cluster, state);
  const Spec& spec = cluster.spec;
  std::vector<std::string> flags = {
      "--name=" + member.name,
      // A subfolder, because the top of a volume may hold lost+found.
      fmt::format("--data-dir={}/data", kDataPath),
      "--await-bootstrap",
      ListenFlag("listen-client-urls", addresses.client_scheme(), kClientPort),
      ListenFlag("listen-peer-urls", "https", kPeerPort),
      ListenFlag("listen-metrics-urls", "http", kProbePort),
      ListenFlag("listen-admin-urls", "https", kAdminPort),
      fmt::format("--advertise-client-urls={}", fmt::join(addresses.ClientUrls(member.name), ",")),
      "--initial-advertise-peer-urls=" + addresses.PeerUrl(member.name),
      fmt::format("--auth-token-ttl={}", spec.token_ttl.count()),
      fmt::format("--quota-backend-bytes={}", Quota(VolumeBytes(cluster, start))),
      fmt::format("--auto-compaction-retention={}s", spec.auto_compaction.count()),
      fmt::format("--max-request-bytes={}", spec.config.max_request_bytes),
      fmt::format("--max-txn-ops={}", spec.config.max_txn_ops),
      fmt::format("--election-timeout={}", spec.config.election_timeout.count()),
      fmt::format("--heartbeat-interval={}", spec.config.heartbeat_interval.count()),
      "--log-level=" + spec.config.log_level,
      FileFlag("peer-cert-file", kPeerCertificateFile),
      FileFlag("peer-key-file", kPeerKeyFile),
      FileFlag("peer-trusted-ca-file", kPeerCaFile),
      "--peer-client-cert-auth",
  };
  if (spec.tls) {
    flags.push_back(FileFlag("cert-file", kServerCertificateFile));
    flags.push_back(FileFlag("key-file", kServerKeyFile));
    flags.push_back(FileFlag("trusted-ca-file", kClientCaFile));
    flags.emplace_back(spec.require_client_certificates ? "--client-cert-auth"
                                                        : "--client-cert-optional");
  }
  if (!spec.audit_level.empty()) {
    flags.insert(flags.end(), {"--audit-log-outputs=stdout", "--audit-level=" + spec.audit_level});
  }
  flags.insert(flags.end(), spec.config.extra_args.begin(), spec.config.extra_args.end());
  return flags;
}

Json Container(const Cluster& cluster, const State& state, const StartPod& start) {
  const std::string& image = cluster.spec.image.empty() ? state.image : cluster.spec.image;
  Json container =
      BaseContainer(kMemberContainer, image, cluster.spec.resources, /*default_memory=*/"512Mi");
  AddTemplateEnv(cluster, container);
  AddArguments(Flags(cluster, state, start), container);
  // These can put users' keys into the log, whose end must then stay out of the pod's status.
  const Spec& spec = cluster.spec;
  if (!spec.audit_level.empty() || !spec.config.extra_args.empty() ||
      Json::parse(spec.pod_template).contains("env")) {
    container["terminationMessagePolicy"] = "File";
  }
  container["ports"] = {ContainerPort("client", kClientPort), ContainerPort("peer", kPeerPort),
                        ContainerPort("metrics", kProbePort), ContainerPort("admin", kAdminPort)};
  Json& mounts = container["volumeMounts"];
  mounts.insert(mounts.begin(), Json{{"name", "data"}, {"mountPath", kDataPath}});
  return container;
}

Json Volumes(const Member& member) {
  return {{{"name", "data"}, {"persistentVolumeClaim", {{"claimName", member.name}}}},
          TlsVolume(MemberSecretName(member.name))};
}

// The scheduler also applies a running pod's required anti-affinity to new pods. So the rules of a
// member and of its replacement must each exclude the other. They do, because both have the same
// slot.
Json OtherSlots(const Cluster& cluster, const State& state, const Member& member) {
  const Json other_slot = {{"key", kSlotLabel},
                           {"operator", "NotIn"},
                           {"values", Json::array({std::to_string(member.slot)})}};
  return {{"matchLabels", ClusterLabels(cluster, state)},
          {"matchExpressions", Json::array({other_slot})}};
}

// The node selector terms, of which a node must match one: those of the podTemplate, or else one
// empty term.
Json& NodeTerms(Json& spec) {
  Json& terms = spec["affinity"]["nodeAffinity"][kRequired]["nodeSelectorTerms"];
  if (terms.empty()) terms.push_back(Json::object());
  return terms;
}

// Kubernetes allows only one node name in each requirement.
Json NodeName(const char* test, const std::string& node) {
  return {{"key", "metadata.name"}, {"operator", test}, {"values", Json::array({node})}};
}

void AvoidNodes(const std::set<std::string>& nodes, Json& spec) {
  if (nodes.empty()) return;
  for (Json& term : NodeTerms(spec)) {
    for (const std::string& node : nodes) term["matchFields"].push_back(NodeName("NotIn", node));
  }
}

void AvoidZones(const std::set<std::string>& zones, Json& spec) {
  if (zones.empty()) return;
  for (Json& term : NodeTerms(spec)) {
    term["matchExpressions"].push_back(
        {{"key", kZoneLabel}, {"operator", "NotIn"}, {"values", zones}});
  }
}

void ConfineToNodes(const std::set<std::string>& nodes, Json& spec) {
  if (nodes.empty()) return;
  Json confined;
  for (const Json& term : NodeTerms(spec)) {
    for (const std::string& node : nodes) {
      confined.emplace_back(term)["matchFields"].push_back(NodeName("In", node));
    }
  }
  NodeTerms(spec) = confined;
}

void RequireApart(const Json& others, const Placement& placement, Json& spec) {
  // A pinned pod must get its node even if another member has taken it meanwhile.
  Json movable = others;
  movable["matchExpressions"].push_back({{"key", kPinnedLabel}, {"operator", "DoesNotExist"}});
  spec["affinity"]["podAntiAffinity"][kRequired].push_back(
      {{"labelSelector", movable}, {"topologyKey", kHostLabel}});
  if (!placement.over_zones) return;
  // A spread constraint, because there may be more members than zones. A zone whose nodes are all
  // down is ignored.
  spec["topologySpreadConstraints"].push_back({{"labelSelector", others},
                                               {"topologyKey", kZoneLabel},
                                               {"maxSkew", 1},
                                               {"whenUnsatisfiable", "DoNotSchedule"},
                                               {"nodeTaintsPolicy", "Honor"}});
}

// Adds to the podTemplate's affinity.
void KeepApart(const Cluster& cluster, const State& state, const StartPod& start, Json& spec) {
  if (start.placement.pinned) return;
  const Json others = OtherSlots(cluster, state, start.member);
  PreferApart(others, spec);
  if (cluster.spec.spread == Spread::kRequired) RequireApart(others, start.placement, spec);
  AvoidNodes(start.placement.reserved_nodes, spec);
  AvoidZones(start.placement.avoided_zones, spec);
}

Json Metadata(const Cluster& cluster, const State& state, const StartPod& start) {
  Json metadata = OwnedMetadata(cluster, state, start.member.name);
  Json& labels = metadata["labels"];
  labels.update(MemberLabels(start.member));
  if (start.role != Role::kNone) labels[kRoleLabel] = RoleLabel(start.role);
  if (start.placement.pinned) labels[kPinnedLabel] = "true";
  AddTemplateMetadata(cluster, metadata);
  metadata["annotations"][kSettingsAnnotation] = PodSettings(cluster.spec);
  metadata["annotations"][kVolumeBytesAnnotation] = std::to_string(VolumeBytes(cluster, start));
  BypassIstio(metadata["annotations"]);
  if (!start.restart_request.empty()) {
    metadata["annotations"][kRestartAnnotation] = start.restart_request;
  }
  if (const auto& nodes = start.placement.reserved_nodes; !nodes.empty()) {
    metadata["annotations"][kAvoidedNodesAnnotation] = fmt::to_string(fmt::join(nodes, ","));
  }
  if (const auto& zones = start.placement.avoided_zones; !zones.empty()) {
    metadata["annotations"][kAvoidedZonesAnnotation] = fmt::to_string(fmt::join(zones, ","));
  }
  // The Cluster Autoscaler does not drain a node with a pod of a custom controller, unless the pod
  // has this annotation. It still respects the PodDisruptionBudget. A pod that a recovery needs
  // does not get the annotation, and so blocks the drain.
  if (!start.retired && !IsTentative(state, start.member)) {
    metadata["annotations"].emplace(kSafeToEvict, "true");
  }
  return metadata;
}

}  // namespace

Json Pod(const Cluster& cluster, const State& state, const StartPod& start) {
  Json spec = BasePodSpec(cluster);
  spec["hostname"] = start.member.name;
  spec["subdomain"] = PeerServiceName(cluster);
  spec["containers"] = Json::array({Container(cluster, state, start)});
  spec["volumes"] = Volumes(start.member);
  KeepApart(cluster, state, start, spec);
  ConfineToNodes(start.placement.only_nodes, spec);
  if (start.placement.despite_cordon) {
    spec["tolerations"].push_back(
        {{"key", kCordonTaint}, {"operator", "Exists"}, {"effect", "NoSchedule"}});
  }
  Json pod = {{"metadata", Metadata(cluster, state, start)}, {"spec", spec}};
  if (!start.retired) AddArchiveAccess(cluster.spec, pod);
  AddSourcePvc(cluster, state, pod);
  if (start.retired) {
    MakeRetired(pod);
  } else if (IsTentative(state, start.member)) {
    pod["metadata"]["annotations"][kTentativeAnnotation] = "true";
  } else {
    AddBackup(cluster.spec, VolumeBytes(cluster, start), pod);
    AddFollow(cluster.spec, pod);
  }
  return pod;
}

}  // namespace quorate::render
