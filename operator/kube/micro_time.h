#pragma once

#include <absl/time/time.h>

#include <string>

#include "member/common/base/clock.h"

namespace quorate::kube {

// Kubernetes' MicroTime, which must have exactly six decimals.
inline std::string MicroTime(WallTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

}  // namespace quorate::kube
