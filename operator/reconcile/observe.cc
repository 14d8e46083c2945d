#include "operator/reconcile/observe.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include "operator/model/json.h"
#include "operator/model/quantity.h"
#include "operator/plan/retirement.h"
#include "operator/plan/spread.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/nodes.h"
#include "operator/reconcile/pod_monitor.h"
#include "operator/reconcile/proxies.h"
#include "operator/reconcile/requests.h"
#include "operator/reconcile/schedule.h"

namespace quorate::reconcile {
namespace {

using namespace model;

std::string LastLine(std::string text) {
  absl::StripTrailingAsciiWhitespace(&text);
  return text.substr(text.rfind('\n') + 1);
}

std::string Trouble(const Json& pod) {
  const Json scheduled = ConditionOf(pod, "PodScheduled");
  if (TextAt(scheduled, "/status") == "False") {
    return "its pod cannot be scheduled: " + TextAt(scheduled, "/message");
  }
  for (const Json& container : At(pod, "/status/containerStatuses")) {
    const std::string reason = TextAt(container, "/state/waiting/reason");
    if (reason.empty()) continue;
    std::string detail = LastLine(TextAt(container, "/lastState/terminated/message"));
    if (detail.empty()) detail = TextAt(container, "/state/waiting/message");
    return fmt::format("its pod is in {}{}{}", reason, detail.empty() ? "" : ": ", detail);
  }
  return "";
}

Time CreationTime(const Json& object) {
  absl::Time time;
  absl::ParseTime(absl::RFC3339_full, TextAt(object, "/metadata/creationTimestamp"), &time,
                  nullptr);
  return Time(std::chrono::seconds(absl::ToUnixSeconds(time)));
}

// A node's name need not be the value of its hostname label. If no node has the label, the node is
// gone, and the value is the best name there is for it.
std::string NodeWithLabel(Surroundings& around, const std::string& key, const std::string& value) {
  const kube::Object namesake = around.Find(kube::kNode, value);
  if (namesake && Label(*namesake, key) == value) return value;
  for (const kube::Object& node : around.AllNodes()) {
    if (Label(*node, key) == value) return kube::KeyOf(*node).name;
  }
  return value;
}

void ReadClaimSize(const Json& json, Surroundings& around, Claim& claim) {
  claim.storage_class = TextAt(json, "/spec/storageClassName");
  const kube::Object found = around.Find(kube::kStorageClass, claim.storage_class);
  claim.expandable = found && At(*found, "/allowVolumeExpansion") == true;
  // Before Kubernetes 1.31 the word was "Failed".
  const std::string growth = TextAt(json, "/status/allocatedResourceStatuses/storage");
  claim.growth_failed = growth.ends_with("Infeasible") || growth.ends_with("Failed");

  claim.requested = Bytes(TextAt(json, "/spec/resources/requests/storage"));
  claim.capacity = Bytes(TextAt(json, "/status/capacity/storage"));
  if (claim.capacity == 0) claim.capacity = claim.requested;
  // The disk has grown. Its file system follows, at the latest when a new pod mounts it.
  if (IsTrue(json, "FileSystemResizePending") && !claim.growth_failed) {
    const int64_t allocated = Bytes(TextAt(json, "/status/allocatedResources/storage"));
    claim.capacity = allocated != 0 ? allocated : claim.requested;
  }
}

std::optional<int64_t> VolumeBytesOf(const Json& pod) {
  int64_t bytes = 0;
  if (!absl::SimpleAtoi(Annotation(pod, kVolumeBytesAnnotation), &bytes)) return std::nullopt;
  return bytes;
}

Claim ReadClaim(const Json& json, const Spec& spec, Surroundings& around) {
  const std::string volume_name = TextAt(json, "/spec/volumeName");
  Claim claim{.uid = kube::UidOf(json),
              .cluster_id = ClusterId{ParseHex(Label(json, kClusterIdLabel)).value_or(0)},
              .member_id = MemberId{ParseHex(Label(json, kMemberIdLabel)).value_or(0)},
              .bound = !volume_name.empty(),
              .terminating = IsTerminating(json),
              .outdated = Annotation(json, kSettingsAnnotation) != ClaimSettings(spec),
              .volume_gone = TextAt(json, "/status/phase") == "Lost",
              .retired = Label(json, kRetiredLabel) == "true"};
  if (!absl::SimpleAtoi(Label(json, kSlotLabel), &claim.slot)) claim.slot = 0;
  ReadClaimSize(json, around, claim);
  const kube::Object volume = around.Find(kube::kVolume, volume_name);
  if (const auto pin = volume ? NodePin(*volume) : std::nullopt) {
    claim.local_node = NodeWithLabel(around, pin->first, pin->second);
  }
  return claim;
}

void ObserveState(const Snapshot& snapshot, Observed& observed) {
  const kube::Object map = snapshot.Find(kube::kConfigMap, StateName(observed.cluster));
  if (!map) return;
  observed.state_uid = kube::UidOf(*map);
  absl::StatusOr<State> state = ReadState(TextAt(*map, std::string("/data/") + render::kStateKey));
  if (state.ok()) {
    observed.state = *std::move(state);
    // Certificates stay required until auth is known to be on.
    Spec& spec = observed.cluster.spec;
    if (spec.certificates_follow_auth && !observed.state->auth)
      spec.require_client_certificates = true;
  } else {
    observed.state_error = Message(state.status());
  }
}

void ObserveMembers(const Snapshot& snapshot, Surroundings& around, Observed& observed) {
  const Json pod_template = Json::parse(observed.cluster.spec.pod_template);
  const auto note_node = [&](const std::string& name) {
    const kube::Object node = around.Find(kube::kNode, name);
    if (node) observed.nodes[name] = ReadNode(*node, pod_template);
  };
  // Whoever copies a member's labels to a pod or claim of their own does not make it a member.
  for (const auto& [name, pod] : snapshot.All(kube::kPod)) {
    if (MemberNumber(observed.cluster, name) == 0) continue;
    note_node((observed.pods[name] = ReadPod(*pod, observed.cluster)).node);
  }
  for (const auto& [name, claim] : snapshot.All(kube::kClaim)) {
    if (MemberNumber(observed.cluster, name) == 0) continue;
    Claim& read = observed.claims[name] = ReadClaim(*claim, observed.cluster.spec, around);
    // A pod's node is better evidence than a label, which a storage driver may not have set yet.
    const Pod* pod = Find(observed.pods, name);
    if (!read.local_node.empty() && pod != nullptr && observed.nodes.contains(pod->node)) {
      read.local_node = pod->node;
    }
    note_node(read.local_node);
  }
  observed.zones = around.CountZones();
  // There may be thousands of nodes, and a change to any is news to a cluster that reads them all.
  if (!observed.state || !plan::IsCrowded(observed)) return;
  for (const kube::Object& node : around.AllNodes()) {
    if (!IsOpenTo(*node, pod_template)) continue;
    observed.open_nodes[kube::KeyOf(*node).name] = Label(*node, kZoneLabel);
  }
}

void ObserveServicesAndBudget(const Snapshot& snapshot, Observed& observed) {
  const Cluster& cluster = observed.cluster;
  const State& state = *observed.state;
  for (const Json& wanted :
       {render::ClientService(cluster, state), render::PeerService(cluster, state)}) {
    const std::string name = kube::KeyOf(wanted).name;
    if (const kube::Object service = snapshot.Find(kube::kService, name)) {
      observed.services[name] = {kube::UidOf(*service), render::Satisfies(*service, wanted)};
    }
  }
  if (const kube::Object budget = snapshot.Find(kube::kDisruptionBudget, cluster.name)) {
    const Json& least = At(*budget, "/spec/minAvailable");
    const int number = least.is_number_integer() ? least.get<int>() : 0;
    observed.budget = {number, render::Satisfies(*budget, render::Budget(cluster, state, number))};
  }
}

}  // namespace

Pod ReadPod(const Json& pod, const Cluster& cluster) {
  const std::string phase = TextAt(pod, "/status/phase");
  const Json& owners = At(pod, "/metadata/ownerReferences");
  const auto is_cluster = [&](const Json& owner) { return TextAt(owner, "/uid") == cluster.uid; };
  const bool disowned = !owners.empty() && std::none_of(owners.begin(), owners.end(), is_cluster);
  Role role = Role::kNone;
  for (const Role each : {Role::kLearner, Role::kVoter}) {
    if (render::RoleLabel(each) == Label(pod, kRoleLabel)) role = each;
  }
  return {.uid = kube::UidOf(pod),
          .role = role,
          .node = TextAt(pod, "/spec/nodeName"),
          .ready = IsTrue(pod, "Ready"),
          .finished = phase == "Failed" || phase == "Succeeded",
          .terminating = IsTerminating(pod) || disowned,
          .orphaned = owners.empty(),
          .outdated = Annotation(pod, kSettingsAnnotation) != PodSettings(cluster.spec),
          .pinned = Label(pod, kPinnedLabel) == "true",
          .created_at = CreationTime(pod),
          .trouble = Trouble(pod),
          .avoided_nodes =
              absl::StrSplit(Annotation(pod, kAvoidedNodesAnnotation), ',', absl::SkipEmpty()),
          .volume_bytes = VolumeBytesOf(pod),
          .restart_request = Annotation(pod, kRestartAnnotation),
          .retired = Label(pod, kRetiredLabel) == "true",
          .snapshot_claim = Annotation(pod, kSnapshotClaimAnnotation),
          .tentative = Annotation(pod, kTentativeAnnotation) == "true"};
}

// Storage drivers pin with labels of their own, such as topology.topolvm.io/node. A zone is no pin,
// even while it has a single node.
std::optional<std::pair<std::string, std::string>> NodePin(const Json& volume) {
  const Json& alternatives = At(volume, "/spec/nodeAffinity/required/nodeSelectorTerms");
  if (alternatives.size() != 1) return std::nullopt;
  for (const Json& demand : At(alternatives[0], "/matchExpressions")) {
    const std::string key = TextAt(demand, "/key");
    const bool names_node =
        key.ends_with("/hostname") || key.ends_with("/node") || key.ends_with("/nodename");
    if (names_node && TextAt(demand, "/operator") == "In" && At(demand, "/values").size() == 1) {
      return std::pair(key, demand["values"][0].get<std::string>());
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::unique_ptr<View>> Observe(Snapshot snapshot, const std::string& name,
                                              const Caches& caches) {
  auto owned = std::make_unique<View>(std::move(snapshot), caches);
  View& view = *owned;
  Observed& observed = view.observed;
  QUORATE_ASSIGN_OR_RETURN(observed.cluster, ReadCluster(*view.snapshot.Find(kCluster, name)));
  RefuseBadSchedule(view);
  ObserveState(view.snapshot, observed);
  ObserveMembers(view.snapshot, view.surroundings, observed);
  for (const auto& [member, pod] : view.snapshot.All(kube::kPod)) {
    view.pod_addresses[member] = TextAt(*pod, "/status/podIP");
  }
  plan::SetAside(observed);
  ObserveRequests(view.snapshot, observed);
  if (observed.state) {
    ObservePodMonitor(view);
    ObserveProxies(view);
    ObserveServicesAndBudget(view.snapshot, observed);
  }
  for (const auto& [secret, object] : view.snapshot.All(kube::kSecret)) {
    if (!IsSecretName(observed.cluster, secret)) continue;
    observed.secrets[secret] = {
        .uid = kube::UidOf(*object), .current = false, .terminating = IsTerminating(*object)};
  }
  return owned;
}

}  // namespace quorate::reconcile
