#include "operator/reconcile/act.h"

#include <absl/strings/str_split.h>

#include "operator/reconcile/accounts.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/pod_monitor.h"
#include "operator/reconcile/proxies.h"
#include "operator/reconcile/security.h"
#include "operator/render/objects.h"
#include "operator/render/pod.h"

namespace quorate::reconcile {
namespace {

using namespace model;

class Actor {
 public:
  Actor(const View& view, Store& store, Members& members, Archivist& archivist)
      : view_(view),
        cluster_(view.observed.cluster),
        store_(store),
        members_(members),
        archivist_(archivist) {}

  absl::Status operator()(const Settled&) { return absl::OkStatus(); }
  absl::Status operator()(const Wait&) { return absl::OkStatus(); }

  absl::Status operator()(const SaveState& step) {
    return WriteKept(kube::kConfigMap, render::StateConfigMap(cluster_, step.state));
  }

  absl::Status operator()(const SetFinalizer& step) {
    const Json& resource = *view_.snapshot.Find(kCluster, cluster_.name);
    Json finalizers = Json::array();
    for (const Json& finalizer : At(resource, "/metadata/finalizers")) {
      if (finalizer != kFinalizer) finalizers.push_back(finalizer);
    }
    if (step.present) finalizers.push_back(kFinalizer);
    return store_.Patch(kCluster, resource, {{"metadata", {{"finalizers", finalizers}}}});
  }

  absl::Status operator()(const Ensure& step) {
    switch (step.part) {
      case Part::kPeerCa:
      case Part::kClientCa:
      case Part::kRootSecret:
      case Part::kMemberSecret:
      case Part::kUserSecret:
        return WriteSecret(step, view_, store_);
      case Part::kPeerService:
        return WriteOwned(kube::kService, render::PeerService(cluster_, state()));
      case Part::kClientService:
        return WriteClientService(render::ClientService(cluster_, state()));
      case Part::kPvc:
        break;
    }
    return store_.Create(kube::kPvc,
                         render::Pvc(cluster_, StateFor(state(), step.member), step.member));
  }

  absl::Status operator()(const SetDisruptionBudget& step) {
    return WriteOwned(kube::kDisruptionBudget,
                      render::DisruptionBudget(cluster_, state(), step.min_available));
  }

  absl::Status operator()(const SetProxyPart& step) { return WriteProxyPart(step, view_, store_); }

  absl::Status operator()(const SetPodMonitor& step) {
    return WritePodMonitor(step, view_, store_);
  }

  absl::Status operator()(const StartPod& step) {
    const Json pod = render::Pod(cluster_, StateFor(state(), step.member), step);
    return store_.Create(kube::kPod, WithStamp(pod, view_));
  }

  absl::Status operator()(const GrowPvc& step) {
    Json patch;
    patch["spec"]["resources"]["requests"]["storage"] = cluster_.spec.storage_size;
    return store_.Patch(kube::kPvc, *view_.snapshot.Find(kube::kPvc, step.name), patch);
  }

  absl::Status operator()(const MarkPod& step) {
    Json metadata = {{"labels", {{kRoleLabel, render::RoleLabel(step.role)}}}};
    const Json& pod = *view_.snapshot.Find(kube::kPod, step.name);
    if (At(pod, "/metadata/ownerReferences").empty()) {
      metadata["ownerReferences"] = render::OwnerReferences(cluster_);
    }
    return store_.Patch(kube::kPod, pod, {{"metadata", metadata}});
  }

  absl::Status operator()(const Delete& step) {
    constexpr std::array kKinds = {kube::kPod, kube::kPvc, kube::kSecret, kube::kConfigMap};
    return store_.Delete(kKinds.at(Raw(step.kind)), step.name, step.uid);
  }

  absl::Status operator()(const BootstrapSeed& step) {
    return members_.BootstrapSeed(view_, step.seed_member);
  }
  absl::Status operator()(const Join& step) { return members_.Join(view_, step.learner); }
  absl::Status operator()(const MoveLeader& step) { return members_.MoveLeader(step); }
  absl::Status operator()(const ClearAlarm& step) { return members_.ClearAlarm(step); }

  absl::Status operator()(const ListArchive& step) { return archivist_.List(step); }
  absl::Status operator()(const FindPoint& step) { return archivist_.FindPoint(step); }
  absl::Status operator()(const SetReadOnly& step) { return archivist_.SetReadOnly(step); }
  absl::Status operator()(const Fence& step) { return archivist_.Fence(step); }

  absl::Status operator()(const RestoreSeed& step) {
    return archivist_.RestoreSeed(view_, step, [&] { return (*this)(SaveState{step.state}); });
  }

  absl::Status operator()(const RetirePvc& step) {
    return store_.Patch(kube::kPvc, *view_.snapshot.Find(kube::kPvc, step.name),
                        {{"metadata", {{"labels", {{kRetiredLabel, "true"}}}}}});
  }

  absl::Status operator()(const MarkPvc& step) {
    return store_.Patch(kube::kPvc, *view_.snapshot.Find(kube::kPvc, step.name),
                        {{"metadata", {{"annotations", {{kImageAnnotation, step.image}}}}}});
  }

  absl::Status operator()(const KeepPvc& step) {
    return store_.Patch(kube::kPvc, *view_.snapshot.Find(kube::kPvc, step.name),
                        {{"metadata", {{"labels", {{kKeptLabel, step.label}}}}}});
  }

  absl::Status operator()(const ChangeMembership& step) {
    QUORATE_RETURN_IF_ERROR(members_.Change(view_, step));
    if (step.change.action != Action::kAddLearner) return absl::OkStatus();
    return members_.Join(view_, step.change.subject);
  }

  absl::Status operator()(const Rotate& step) { return CarryOut(step, view_, store_); }
  absl::Status operator()(const RefreshPod& step) { return CarryOut(step, view_, store_); }
  absl::Status operator()(const NewRootPassword& step) { return CarryOut(step, view_, store_); }
  absl::Status operator()(const ChangeAccounts& step) { return CarryOut(step, view_, members_); }

 private:
  const State& state() const { return *view_.observed.state; }

  kube::Object Existing(const kube::Kind& kind, const Json& object) const {
    return view_.snapshot.Find(kind, kube::KeyOf(object).name);
  }

  absl::Status WriteKept(const kube::Kind& kind, const Json& object) {
    const kube::Object seen = Existing(kind, object);
    return seen ? store_.Patch(kind, *seen, object) : store_.Create(kind, object);
  }

  absl::Status WriteOwned(const kube::Kind& kind, const Json& object) {
    const kube::Object seen = Existing(kind, object);
    if (!seen) return store_.Create(kind, object);
    // An apply would add this resource beside an earlier one of the same name, not in its place.
    const Json owners = {{"metadata", {{"ownerReferences", render::OwnerReferences(cluster_)}}}};
    if (!render::Satisfies(*seen, owners)) return store_.Patch(kind, *seen, owners);
    return store_.Apply(kind, *seen, object);
  }

  // An apply would not take away an annotation that the Service was created with.
  absl::Status WriteClientService(const Json& service) {
    const kube::Object seen = Existing(kube::kService, service);
    const std::vector<std::string> keys =
        absl::StrSplit(seen ? Annotation(*seen, kOwnKeysAnnotation) : "", ',', absl::SkipEmpty());
    Json patch;
    for (const std::string& key : keys) {
      if (cluster_.spec.service_annotations.contains(key)) continue;
      if (At(*seen, "/metadata/annotations").contains(key))
        patch["metadata"]["annotations"][key] = nullptr;
    }
    if (patch.is_null()) return WriteOwned(kube::kService, service);
    return store_.Patch(kube::kService, *seen, patch);
  }

  const View& view_;
  const Cluster& cluster_;
  Store& store_;
  Members& members_;
  Archivist& archivist_;
};

}  // namespace

absl::Status Act(const Step& step, const View& view, Store& store, Members& members,
                 Archivist& archivist) {
  return std::visit(Actor(view, store, members, archivist), step);
}

}  // namespace quorate::reconcile
