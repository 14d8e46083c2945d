#include "operator/observe/objects.h"

#include "operator/model/json.h"
#include "operator/observe/nodes.h"
#include "operator/observe/pod_monitor.h"
#include "operator/observe/pods.h"
#include "operator/observe/proxies.h"
#include "operator/observe/pvcs.h"
#include "operator/observe/requests.h"
#include "operator/observe/schedule.h"
#include "operator/plan/membership/spread.h"
#include "operator/plan/recovery/retired_members.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::observe {
namespace {

using namespace resources;
using namespace model;

void ObserveState(const io::ObjectSet& objects, Observed& observed) {
  const kube::Object map = objects.Find(kube::kConfigMap, StateName(observed.cluster));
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

void ObserveMembers(const io::ObjectSet& objects, ClusterScopedLister& lister, Observed& observed) {
  const Json pod_template = Json::parse(observed.cluster.spec.pod_template);
  const auto add_node = [&](const std::string& name) {
    if (observed.nodes.contains(name)) return;
    const kube::Object node = lister.Find(kube::kNode, name);
    if (node) observed.nodes[name] = ReadNode(*node, pod_template);
  };
  // A pod or PVC does not become a member's just because someone copied a member's labels to it.
  for (const auto& [name, pod] : objects.All(kube::kPod)) {
    if (MemberNumber(observed.cluster, name) == 0) continue;
    add_node((observed.pods[name] = ReadPod(*pod, observed.cluster)).node);
  }
  for (const auto& [name, pvc] : objects.All(kube::kPvc)) {
    if (MemberNumber(observed.cluster, name) == 0) continue;
    Pvc& read = observed.pvcs[name] = ReadPvc(*pvc, observed.cluster.spec, lister);
    // A pod's node is better evidence than a label, which a storage driver may not have set yet.
    const Pod* pod = Find(observed.pods, name);
    if (!read.local_node.empty() && pod != nullptr && observed.nodes.contains(pod->node)) {
      read.local_node = pod->node;
    }
    if (pod != nullptr) BlameStorageClass(read, observed.pods[name]);
    add_node(read.local_node);
  }
  observed.zones = lister.CountZones();
  // There may be thousands of nodes, and a cluster that reads them all leaves the fast path
  // whenever any of them changes.
  const std::optional<plan::WithState> cluster = plan::IfState(observed);
  if (!cluster || !plan::NeedsEligibleNodes(*cluster)) return;
  for (const kube::Object& node : lister.AllNodes()) {
    if (!IsSchedulable(*node, pod_template)) continue;
    observed.eligible_nodes[kube::KeyOf(*node).name] = Label(*node, kZoneLabel);
  }
}

void ObserveServicesAndPdb(const io::ObjectSet& objects, Observed& observed) {
  const Cluster& cluster = observed.cluster;
  const State& state = *observed.state;
  for (const Json& wanted :
       {render::ClientService(cluster, state), render::PeerService(cluster, state)}) {
    const std::string name = kube::KeyOf(wanted).name;
    if (const kube::Object service = objects.Find(kube::kService, name)) {
      observed.services[name] = {kube::UidOf(*service), render::Satisfies(*service, wanted)};
      if (name == cluster.name) {
        observed.clients_misrouted = !render::Satisfies(*service, render::SelectorOf(wanted));
      }
    }
  }
  if (const kube::Object pdb = objects.Find(kube::kDisruptionBudget, cluster.name)) {
    const Json& min_available = At(*pdb, "/spec/minAvailable");
    const int number = min_available.is_number_integer() ? min_available.get<int>() : 0;
    observed.budget = {number,
                       render::Satisfies(*pdb, render::DisruptionBudget(cluster, state, number))};
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<View>> ObserveObjects(io::ObjectSet objects, const std::string& name,
                                                     const io::Caches& caches,
                                                     const io::ObjectClient* live) {
  auto owned = std::make_unique<View>(std::move(objects), caches, live);
  View& view = *owned;
  Observed& observed = view.observed;
  QUORATE_ASSIGN_OR_RETURN(observed.cluster, ReadCluster(*view.objects.Find(kCluster, name)));
  RejectInvalidSchedule(view);
  ObserveState(view.objects, observed);
  ObserveMembers(view.objects, view.lister, observed);
  QUORATE_RETURN_IF_ERROR(view.lister.status());
  for (const auto& [member, pod] : view.objects.All(kube::kPod)) {
    view.pod_addresses[member] = TextAt(*pod, "/status/podIP");
  }
  plan::SeparateInactive(observed);
  ObserveRequests(view.objects, observed);
  if (observed.state) {
    ObservePodMonitor(view);
    ObserveProxies(view);
    ObserveServicesAndPdb(view.objects, observed);
  }
  for (const auto& [secret, object] : view.objects.All(kube::kSecret)) {
    if (!IsSecretName(observed.cluster, secret)) continue;
    observed.secrets[secret] = {
        .uid = kube::UidOf(*object), .current = false, .terminating = IsTerminating(*object)};
  }
  return owned;
}

}  // namespace quorate::observe
