#include "operator/plan/lifecycle/deletion.h"

#include "operator/plan/lifecycle/state.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// The state is deleted last, so that it marks the cluster as bootstrapped for as long as any data
// exists.
std::optional<Step> DeleteEverything(const Observed& observed) {
  for (const auto& [name, pod] : observed.pods) {
    if (!pod.terminating) return Delete{ObjectKind::kPod, name, pod.uid};
  }
  for (const auto& [name, pvc] : observed.pvcs) {
    if (pvc.terminating || IsStray(observed, pvc)) continue;
    if (!pvc.kept.empty()) return RetirePvc{name};
    return Delete{ObjectKind::kPvc, name, pvc.uid};
  }
  for (const auto& [name, secret] : observed.secrets) {
    if (!secret.terminating) return Delete{ObjectKind::kSecret, name, secret.uid};
  }
  if (observed.state_uid.empty()) return std::nullopt;
  return Delete{ObjectKind::kState, StateName(observed.cluster), observed.state_uid};
}

}  // namespace

// This rule calls no member, so it finishes even when no member responds.
std::optional<Step> TearDown(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  if (!cluster.deleting) return std::nullopt;
  if (!cluster.has_finalizer) return Wait{"Deleting", "the resource is being deleted"};
  if (cluster.spec.when_deleted == WhenDeleted::kDelete) {
    if (std::optional<Step> step = DeleteEverything(observed)) return step;
  }
  return SetFinalizer{false};
}

// Retain needs no finalizer, so such a resource can be deleted even after the operator is
// uninstalled.
std::optional<Step> DropFinalizer(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  if (!cluster.has_finalizer || cluster.spec.when_deleted == WhenDeleted::kDelete) {
    return std::nullopt;
  }
  return SetFinalizer{false};
}

std::optional<Step> AddFinalizer(const WithState& cluster) {
  if (cluster.resource().has_finalizer || cluster.spec().when_deleted == WhenDeleted::kRetain) {
    return std::nullopt;
  }
  return SetFinalizer{true};
}

}  // namespace quorate::plan
