#pragma once

#include <absl/time/time.h>

#include <string>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate {

// Reads the value of --time: RFC 3339, or how long before `now`. A time without a zone is refused,
// because the user's zone and the cluster's often differ by hours.
absl::StatusOr<absl::Time> ParseTimeFlag(const std::string& text, WallTime now);

}  // namespace quorate
