#include "operator/act/steps.h"

#include "operator/act/accounts.h"
#include "operator/act/membership.h"
#include "operator/act/pod_monitor.h"
#include "operator/act/proxies.h"
#include "operator/act/secrets.h"
#include "operator/render/objects.h"
#include "operator/render/pod.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::act {
namespace {

using namespace resources;
using namespace model;

class StepVisitor {
 public:
  StepVisitor(const observe::View& view, const StepClients& clients)
      : view_(view),
        cluster_(view.observed.cluster),
        client_(clients.objects),
        members_(clients.members),
        recovery_(clients.recovery),
        backups_(clients.backups) {}

  absl::Status operator()(const Settled&) { return absl::OkStatus(); }
  absl::Status operator()(const Wait&) { return absl::OkStatus(); }

  absl::Status operator()(const ServeBackups& step) {
    backups_.Execute(step, view_);
    return absl::OkStatus();
  }

  absl::Status operator()(const SaveState& step) {
    return WriteUnowned(kube::kConfigMap, render::StateConfigMap(cluster_, step.state));
  }

  absl::Status operator()(const SetFinalizer& step) {
    const Json& resource = *view_.objects.Find(kCluster, cluster_.name);
    Json finalizers = Json::array();
    for (const Json& finalizer : At(resource, "/metadata/finalizers")) {
      if (finalizer != kFinalizer) finalizers.push_back(finalizer);
    }
    if (step.present) finalizers.push_back(kFinalizer);
    return client_.Patch(kCluster, resource, {{"metadata", {{"finalizers", finalizers}}}});
  }

  absl::Status operator()(const Ensure& step) {
    switch (step.part) {
      case Part::kPeerCa:
      case Part::kClientCa:
      case Part::kRootSecret:
      case Part::kMemberSecret:
      case Part::kUserSecret:
        return WriteSecret(step, view_, client_);
      case Part::kPeerService:
        return WriteOwned(kube::kService, render::PeerService(cluster_, state()));
      case Part::kClientService:
        return WriteClientService(render::ClientService(cluster_, state()));
      case Part::kClientSelector:
        return client_.Patch(kube::kService, *view_.objects.Find(kube::kService, step.name),
                             render::SelectorOf(render::ClientService(cluster_, state())));
      case Part::kPvc:
        break;
    }
    return client_.Create(kube::kPvc,
                          render::Pvc(cluster_, StateFor(state(), step.member), step.member));
  }

  absl::Status operator()(const SetDisruptionBudget& step) {
    return WriteOwned(kube::kDisruptionBudget,
                      render::DisruptionBudget(cluster_, state(), step.min_available));
  }

  absl::Status operator()(const SetProxyPart& step) { return Execute(step, view_, client_); }

  absl::Status operator()(const SetPodMonitor& step) { return Execute(step, view_, client_); }

  absl::Status operator()(const StartPod& step) {
    const Json pod = render::Pod(cluster_, StateFor(state(), step.member), step);
    return client_.Create(kube::kPod, WithStamp(pod, view_));
  }

  absl::Status operator()(const GrowPvc& step) {
    Json patch;
    patch["spec"]["resources"]["requests"]["storage"] = cluster_.spec.storage_size;
    return client_.Patch(kube::kPvc, *view_.objects.Find(kube::kPvc, step.name), patch);
  }

  absl::Status operator()(const MarkPod& step) {
    Json metadata = {{"labels", {{kRoleLabel, render::RoleLabel(step.role)}}}};
    const Json& pod = *view_.objects.Find(kube::kPod, step.name);
    if (At(pod, "/metadata/ownerReferences").empty()) {
      metadata["ownerReferences"] = render::OwnerReferences(cluster_);
    }
    return client_.Patch(kube::kPod, pod, {{"metadata", metadata}});
  }

  absl::Status operator()(const Delete& step) {
    constexpr std::array kKinds = {kube::kPod, kube::kPvc, kube::kSecret, kube::kConfigMap};
    return client_.Delete(kKinds.at(Raw(step.kind)), step.name, step.uid);
  }

  absl::Status operator()(const BootstrapSeed& step) { return Execute(step, view_, members_); }
  absl::Status operator()(const Join& step) { return Execute(step, view_, members_); }
  absl::Status operator()(const MoveLeader& step) { return Execute(step, members_); }
  absl::Status operator()(const ClearAlarm& step) { return Execute(step, members_); }

  absl::Status operator()(const PromoteStandby& step) { return Execute(step, members_); }
  absl::Status operator()(const StartLeases& step) { return recovery_.StartLeases(step); }
  absl::Status operator()(const ListArchive& step) { return recovery_.List(step); }
  absl::Status operator()(const FindPoint& step) { return recovery_.FindPoint(step); }
  absl::Status operator()(const SetReadOnly& step) { return recovery_.SetReadOnly(step); }
  absl::Status operator()(const Fence& step) { return recovery_.Fence(step); }

  absl::Status operator()(const RestoreSeed& step) {
    return recovery_.RestoreSeed(view_, step, [&] { return (*this)(SaveState{step.state}); });
  }

  absl::Status operator()(const RetirePvc& step) {
    return client_.Patch(kube::kPvc, *view_.objects.Find(kube::kPvc, step.name),
                         {{"metadata", {{"labels", {{kRetiredLabel, "true"}}}}}});
  }

  absl::Status operator()(const MarkPvc& step) {
    return client_.Patch(kube::kPvc, *view_.objects.Find(kube::kPvc, step.name),
                         {{"metadata", {{"annotations", {{kImageAnnotation, step.image}}}}}});
  }

  absl::Status operator()(const KeepPvc& step) {
    return client_.Patch(kube::kPvc, *view_.objects.Find(kube::kPvc, step.name),
                         {{"metadata", {{"labels", {{kKeptLabel, step.label}}}}}});
  }

  absl::Status operator()(const ChangeMembership& step) { return Execute(step, view_, members_); }

  absl::Status operator()(const Rotate& step) { return Execute(step, view_, client_); }
  absl::Status operator()(const RefreshPod& step) { return Execute(step, view_, client_); }
  absl::Status operator()(const NewRootPassword& step) { return Execute(step, view_, client_); }
  absl::Status operator()(const ChangeAccounts& step) { return Execute(step, view_, members_); }
  absl::Status operator()(const SetQuota& step) { return Execute(step, members_); }

 private:
  const State& state() const { return *view_.observed.state; }

  kube::Object Existing(const kube::Kind& kind, const Json& object) const {
    return view_.objects.Find(kind, kube::KeyOf(object).name);
  }

  absl::Status WriteUnowned(const kube::Kind& kind, const Json& object) {
    const kube::Object seen = Existing(kind, object);
    return seen ? client_.Patch(kind, *seen, object) : client_.Create(kind, object);
  }

  absl::Status WriteOwned(const kube::Kind& kind, const Json& object) {
    const kube::Object seen = Existing(kind, object);
    if (!seen) return client_.Create(kind, object);
    // An apply would add this owner next to an earlier QuorateCluster of the same name, and not
    // replace it.
    const Json owners = {{"metadata", {{"ownerReferences", render::OwnerReferences(cluster_)}}}};
    if (!render::Satisfies(*seen, owners)) return client_.Patch(kind, *seen, owners);
    return client_.Apply(kind, *seen, object);
  }

  absl::Status WriteClientService(const Json& service) {
    const kube::Object seen = Existing(kube::kService, service);
    const Json patch = seen ? render::ServiceRemovals(*seen, service) : Json();
    if (patch.is_null()) return WriteOwned(kube::kService, service);
    return client_.Patch(kube::kService, *seen, patch);
  }

  const observe::View& view_;
  const Cluster& cluster_;
  io::ObjectClient& client_;
  io::MemberClient& members_;
  RecoveryCalls& recovery_;
  BackupClient& backups_;
};

}  // namespace

absl::Status ExecuteStep(const Step& step, const observe::View& view, const StepClients& clients) {
  return std::visit(StepVisitor(view, clients), step);
}

}  // namespace quorate::act
