#pragma once

#include "member/common/base/clock.h"

namespace quorate::diagnosis {

// When a request counts as slow. The defaults are etcd's.
struct Thresholds {
  // For any request from its arrival to its response.
  Duration request = std::chrono::milliseconds(300);
  // For a read of keys, and for applying a write.
  Duration apply = std::chrono::milliseconds(100);
  // Users and keys go only into a log that the owner has turned on.
  bool log_names = false;
};

}  // namespace quorate::diagnosis
