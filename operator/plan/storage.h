// Volumes follow spec.storage: in place where they can, and otherwise by moving their members.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

// How much of its volume a member may count on. Its quota follows from this and not from the spec
// alone, so that it never outgrows the disk.
int64_t UsableBytes(const Observed& observed, const Pvc& pvc);

// The member's pod was made for another size. False while any volume is still growing, so that one
// round of restarts serves them all.
bool HasOldQuota(const Observed& observed, const Member& member);

// Why the member's volume can never become what the spec says.
std::optional<std::string> WhyNewVolume(const Observed& observed, const Member& member);

}  // namespace quorate::plan
