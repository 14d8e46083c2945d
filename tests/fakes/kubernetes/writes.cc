// How the API server handles the operator's writes.
#include <nlohmann/json.hpp>

#include "operator/model/names.h"
#include "operator/model/quantity.h"
#include "tests/fakes/kubernetes/kubernetes.h"

namespace quorate::kubernetes {
namespace {

absl::Status Conflict() { return absl::AbortedError("conflict"); }

}  // namespace

absl::Status Kubernetes::Write(const Step& step, const Observation& observation) {
  return std::visit([&](const auto& each) { return Do(each, observation); }, step);
}

absl::Status Kubernetes::WriteStatus(const Json& status, const Observation& observation) {
  if (observation.resource != resource_) return Conflict();
  resource_ = std::make_shared<const Json>(
      Json{{"metadata", resource_->at("metadata")}, {"status", status}});
  return absl::OkStatus();
}

absl::Status Kubernetes::MaySave(const Observation& observation) const {
  return observation.state_version == state_version_ ? absl::OkStatus() : Conflict();
}

absl::Status Kubernetes::Do(const SaveState& step, const Observation& observation) {
  QUORATE_RETURN_IF_ERROR(MaySave(observation));
  if (!kube.state) kube.state_uid = NewUid();
  kube.state = step.state;
  ++state_version_;
  if (step.event) events.push_back(*step.event);
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const SetFinalizer& step, const Observation&) {
  kube.cluster.has_finalizer = step.present;
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const Ensure& step, const Observation& observation) {
  if (step.part == Part::kPvc) {
    const Spec& spec = observation.observed.cluster.spec;
    const Pvc pvc{.uid = NewUid(),
                  .cluster_id = StateFor(*observation.observed.state, step.member).cluster_id,
                  .member_id = step.member.id,
                  .slot = step.member.slot,
                  .bootstrap_source =
                      BootstrapSource(observation.observed.cluster, *observation.observed.state),
                  .storage_class = spec.storage_class.value_or("standard"),
                  .requested = Bytes(spec.storage_size),
                  .capacity = Bytes(spec.storage_size),
                  .image = observation.observed.state->image};
    if (!kube.pvcs.try_emplace(step.name, pvc).second) return Conflict();
    pvc_settings_[pvc.uid] = PvcSettings(spec);
    return absl::OkStatus();
  }
  const bool service = step.part == Part::kPeerService || step.part == Part::kClientService;
  (service ? kube.services : kube.secrets)[step.name] = {.uid = NewUid()};
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const SetProxyPart& step, const Observation&) {
  auto& object = step.part == ProxyPart::kService ? kube.proxies.service : kube.proxies.deployment;
  object.reset();
  if (step.present) object = {NewUid()};
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const SetPodMonitor& step, const Observation&) {
  kube.pod_monitor.reset();
  if (step.present) kube.pod_monitor = {NewUid()};
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const SetDisruptionBudget& step, const Observation& observation) {
  if (observation.budget_version != budget_version_) return Conflict();
  ++budget_version_;
  kube.budget = {step.min_available};
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const StartPod& step, const Observation& observation) {
  const Spec& spec = observation.observed.cluster.spec;
  const Pod pod{.uid = NewUid(),
                .role = step.role,
                .pinned = step.placement.pinned,
                .created_at = kube.now,
                .avoided_nodes = step.placement.reserved_nodes,
                .avoided_zones = step.placement.avoided_zones,
                .volume_bytes = step.volume_bytes,
                .restart_request = step.restart_request,
                .retired = step.retired,
                .source_pvc = SourcePvc(observation.observed.cluster, *observation.observed.state),
                .tentative = IsTentative(*observation.observed.state, step.member),
                .image = spec.image.empty() ? observation.observed.state->image : spec.image};
  if (!kube.pods.try_emplace(step.member.name, pod).second) return Conflict();
  placements_[step.member.name] = step.placement;
  pod_settings_[pod.uid] = PodSettings(spec);
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const GrowPvc& step, const Observation& observation) {
  const auto pvc = kube.pvcs.find(step.name);
  if (pvc == kube.pvcs.end()) return Conflict();
  if (!expandable_classes.contains(pvc->second.storage_class)) {
    return absl::PermissionDeniedError("its class does not allow a larger request");
  }
  pvc->second.requested = Bytes(observation.observed.cluster.spec.storage_size);
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const MarkPod& step, const Observation& observation) {
  const Pod* seen = Find(observation.observed.pods, step.name);
  if (seen == nullptr) seen = &observation.observed.inactive.pods.at(step.name);
  const auto pod = kube.pods.find(step.name);
  if (pod == kube.pods.end() || pod->second.uid != seen->uid) {
    return Conflict();
  }
  pod->second.role = step.role;
  pod->second.orphaned = false;
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const MarkPvc& step, const Observation&) {
  const auto pvc = kube.pvcs.find(step.name);
  if (pvc == kube.pvcs.end()) return Conflict();
  pvc->second.image = step.image;
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const RetirePvc& step, const Observation&) {
  const auto pvc = kube.pvcs.find(step.name);
  if (pvc == kube.pvcs.end()) return Conflict();
  pvc->second.retired = true;
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const KeepPvc& step, const Observation&) {
  const auto pvc = kube.pvcs.find(step.name);
  if (pvc == kube.pvcs.end()) return Conflict();
  pvc->second.kept = step.label;
  events.push_back(*EventOf(step));
  return absl::OkStatus();
}

absl::Status Kubernetes::Do(const Delete& step, const Observation&) {
  const auto terminate = [&](auto& objects) {
    const auto object = objects.find(step.name);
    if (object == objects.end() || object->second.uid != step.uid) return Conflict();
    object->second.terminating = true;
    return absl::OkStatus();
  };
  if (step.kind == ObjectKind::kPod) return terminate(kube.pods);
  if (step.kind == ObjectKind::kPvc) return terminate(kube.pvcs);
  if (step.kind == ObjectKind::kSecret) kube.secrets.erase(step.name);
  if (step.kind == ObjectKind::kState) ReplaceState(std::nullopt);
  return absl::OkStatus();
}

}  // namespace quorate::kubernetes
