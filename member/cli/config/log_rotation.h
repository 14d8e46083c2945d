#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::cli {

struct LogRotation {
  uint64_t max_bytes = 100 << 20;
  // Zero means no limit.
  std::chrono::days max_age{};
  int64_t max_backups = 0;
  // Whether backups are named by local time instead of UTC.
  bool local_time = false;
  bool compress = false;
};

// Reads etcd's --log-rotation-config-json. As there, keys may be in any case, and unknown keys are
// ignored.
absl::StatusOr<LogRotation> ParseLogRotation(std::string_view json);

}  // namespace quorate::cli
