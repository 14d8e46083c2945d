#include "operator/plan/storage.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/model/quantity.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

int64_t WantedBytes(const Observed& observed) { return Bytes(observed.cluster.spec.storage_size); }

bool IsTooSmall(const Observed& observed, const Claim& claim) {
  return claim.bound && claim.capacity < WantedBytes(observed);
}

bool IsOfAnotherClass(const Observed& observed, const Claim& claim) {
  const std::optional<std::string>& wanted = observed.cluster.spec.storage_class;
  return claim.outdated && wanted && *wanted != claim.storage_class;
}

bool CanGrow(const Observed& observed, const Claim& claim) {
  return claim.expandable && !(claim.growth_failed && claim.requested == WantedBytes(observed));
}

// The first voter whose volume is still to grow in place, or null.
const Member* NextToGrow(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    const Claim* claim = Find(observed.claims, member.name);
    if (member.standing != Standing::kVoter || claim == nullptr) continue;
    if (claim->terminating || claim->volume_gone || IsOfAnotherClass(observed, *claim)) continue;
    if (IsTooSmall(observed, *claim) && CanGrow(observed, *claim)) return &member;
  }
  return nullptr;
}

}  // namespace

int64_t UsableBytes(const Observed& observed, const Claim& claim) {
  return std::min(claim.capacity, WantedBytes(observed));
}

bool HasOldQuota(const Observed& observed, const Member& member) {
  const Pod* pod = Find(observed.pods, member.name);
  const Claim* claim = Find(observed.claims, member.name);
  if (pod == nullptr || claim == nullptr || !pod->volume_bytes) return false;
  return *pod->volume_bytes != UsableBytes(observed, *claim) && NextToGrow(observed) == nullptr;
}

// A claim that was made for this very spec is kept, or a webhook that rewrites claims would have
// members moved for ever.
std::optional<std::string> WhyNewVolume(const Observed& observed, const Member& member) {
  const Claim* claim = Find(observed.claims, member.name);
  if (claim == nullptr || !claim->outdated) return std::nullopt;
  const Spec& spec = observed.cluster.spec;
  if (IsOfAnotherClass(observed, *claim)) {
    return fmt::format("the volume of {} is not of the class \"{}\"", member.name,
                       *spec.storage_class);
  }
  if (!IsTooSmall(observed, *claim) || CanGrow(observed, *claim)) return std::nullopt;
  return fmt::format("the volume of {} cannot grow to {} in place", member.name, spec.storage_size);
}

// One at a time, because growth cannot be undone: a mistyped size stops at the first volume.
std::optional<Step> GrowClaims(const Observed& observed) {
  const Member* member = NextToGrow(observed);
  if (member == nullptr || observed.claims.at(member->name).requested == WantedBytes(observed)) {
    return std::nullopt;
  }
  return IfDue(observed, GrowClaim{member->name});
}

std::optional<Step> AwaitGrowth(const Observed& observed) {
  const Member* member = NextToGrow(observed);
  if (member == nullptr) return std::nullopt;
  return Wait{"VolumeGrowing",
              fmt::format("the volume of {} is growing to {}; if this lasts, see the Events of its "
                          "claim, or move the member with `kubectl quorate replace`",
                          member->name, observed.cluster.spec.storage_size)};
}

}  // namespace quorate::plan
