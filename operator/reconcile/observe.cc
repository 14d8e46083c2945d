#include "operator/reconcile/observe.h"

#include "operator/model/json.h"
#include "operator/plan/membership/spread.h"
#include "operator/plan/recovery/retired_members.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/nodes.h"
#include "operator/reconcile/pod_monitor.h"
#include "operator/reconcile/pods.h"
#include "operator/reconcile/proxies.h"
#include "operator/reconcile/pvcs.h"
#include "operator/reconcile/requests.h"
#include "operator/reconcile/schedule.h"

namespace quorate::reconcile {
namespace {

using namespace model;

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
    if (observed.nodes.contains(name)) return;
    const kube::Object node = around.Find(kube::kNode, name);
    if (node) observed.nodes[name] = ReadNode(*node, pod_template);
  };
  // Whoever copies a member's labels to a pod or claim of their own does not make it a member.
  for (const auto& [name, pod] : snapshot.All(kube::kPod)) {
    if (MemberNumber(observed.cluster, name) == 0) continue;
    note_node((observed.pods[name] = ReadPod(*pod, observed.cluster)).node);
  }
  for (const auto& [name, pvc] : snapshot.All(kube::kPvc)) {
    if (MemberNumber(observed.cluster, name) == 0) continue;
    Pvc& read = observed.pvcs[name] = ReadPvc(*pvc, observed.cluster.spec, around);
    // A pod's node is better evidence than a label, which a storage driver may not have set yet.
    const Pod* pod = Find(observed.pods, name);
    if (!read.local_node.empty() && pod != nullptr && observed.nodes.contains(pod->node)) {
      read.local_node = pod->node;
    }
    note_node(read.local_node);
  }
  observed.zones = around.CountZones();
  // There may be thousands of nodes, and a change to any is news to a cluster that reads them all.
  const std::optional<plan::WithState> cluster = plan::IfState(observed);
  if (!cluster || !plan::NeedsOpenNodes(*cluster)) return;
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
    observed.budget = {
        number, render::Satisfies(*budget, render::DisruptionBudget(cluster, state, number))};
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<View>> Observe(Snapshot snapshot, const std::string& name,
                                              const Caches& caches, const Store* live) {
  auto owned = std::make_unique<View>(std::move(snapshot), caches, live);
  View& view = *owned;
  Observed& observed = view.observed;
  QUORATE_ASSIGN_OR_RETURN(observed.cluster, ReadCluster(*view.snapshot.Find(kCluster, name)));
  RefuseBadSchedule(view);
  ObserveState(view.snapshot, observed);
  ObserveMembers(view.snapshot, view.surroundings, observed);
  QUORATE_RETURN_IF_ERROR(view.surroundings.status());
  for (const auto& [member, pod] : view.snapshot.All(kube::kPod)) {
    view.pod_addresses[member] = TextAt(*pod, "/status/podIP");
  }
  plan::SeparateInactive(observed);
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
