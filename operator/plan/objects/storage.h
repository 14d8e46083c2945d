// Volumes follow spec.storage: in place where they can, and otherwise by moving their members.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// How much of its volume a member may use. The quota is computed from this, and not from the spec
// alone, so that it is never larger than the disk.
int64_t UsableBytes(const Observed& observed, const Pvc& pvc);

// The member's pod was created for another size. False while any volume is still growing, so that
// one rolling restart is enough for all volumes.
bool HasOldQuota(const WithState& cluster, const Member& member);

// Why the member's volume can never become what the spec says.
std::optional<std::string> WhyNewVolume(const Observed& observed, const Member& member);

// ---- Rules

std::optional<Step> GrowPvcs(const WithState& cluster);
std::optional<Step> AwaitVolumeExpansion(const Idle& cluster);

}  // namespace quorate::plan
