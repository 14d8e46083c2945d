#include "operator/plan/objects/storage.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/model/quantity.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

int64_t WantedBytes(const Observed& observed) { return Bytes(observed.cluster.spec.storage_size); }

bool IsTooSmall(const Observed& observed, const Pvc& pvc) {
  return pvc.bound && pvc.capacity < WantedBytes(observed);
}

bool IsOfAnotherClass(const Observed& observed, const Pvc& pvc) {
  const std::optional<std::string>& wanted = observed.cluster.spec.storage_class;
  return pvc.outdated && wanted && *wanted != pvc.storage_class;
}

bool CanGrow(const Observed& observed, const Pvc& pvc) {
  return pvc.expandable && !(pvc.growth_failed && pvc.requested == WantedBytes(observed));
}

// The first voter whose volume is still to grow in place, or null.
const Member* NextToGrow(const WithState& cluster) {
  for (const Member& member : cluster.state().members) {
    const Pvc* pvc = Find(cluster.pvcs(), member.name);
    if (member.phase != MemberPhase::kVoter || pvc == nullptr) continue;
    if (pvc->terminating || pvc->volume_gone || IsOfAnotherClass(cluster, *pvc)) continue;
    if (IsTooSmall(cluster, *pvc) && CanGrow(cluster, *pvc)) return &member;
  }
  return nullptr;
}

}  // namespace

int64_t UsableBytes(const Observed& observed, const Pvc& pvc) {
  return std::min(pvc.capacity, WantedBytes(observed));
}

bool HasOldQuota(const WithState& cluster, const Member& member) {
  const Pod* pod = Find(cluster.pods(), member.name);
  const Pvc* pvc = Find(cluster.pvcs(), member.name);
  if (pod == nullptr || pvc == nullptr || !pod->volume_bytes) return false;
  return *pod->volume_bytes != UsableBytes(cluster, *pvc) && NextToGrow(cluster) == nullptr;
}

// A PVC that was created for this very spec is kept. Otherwise a webhook that rewrites PVCs would
// make the operator move members for ever.
std::optional<std::string> WhyNewVolume(const Observed& observed, const Member& member) {
  const Pvc* pvc = Find(observed.pvcs, member.name);
  if (pvc == nullptr || !pvc->outdated) return std::nullopt;
  const Spec& spec = observed.cluster.spec;
  if (IsOfAnotherClass(observed, *pvc)) {
    return fmt::format("the volume of {} is not of the class \"{}\"", member.name,
                       *spec.storage_class);
  }
  if (!IsTooSmall(observed, *pvc) || CanGrow(observed, *pvc)) return std::nullopt;
  return fmt::format("the volume of {} cannot grow to {} in place", member.name, spec.storage_size);
}

// One at a time, because growth cannot be undone: a mistyped size stops at the first volume.
std::optional<Step> GrowPvcs(const WithState& cluster) {
  const Member* member = NextToGrow(cluster);
  if (member == nullptr || cluster.pvcs().at(member->name).requested == WantedBytes(cluster)) {
    return std::nullopt;
  }
  return IfDue(cluster, GrowPvc{member->name});
}

std::optional<Step> AwaitVolumeExpansion(const Idle& cluster) {
  const Member* member = NextToGrow(cluster);
  if (member == nullptr) return std::nullopt;
  return Wait{"VolumeGrowing",
              fmt::format("the volume of {} is growing to {}; if this lasts, see the Events of its "
                          "PVC, or move the member with `kubectl quorate replace`",
                          member->name, cluster.spec().storage_size)};
}

}  // namespace quorate::plan
