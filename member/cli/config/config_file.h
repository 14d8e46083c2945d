#pragma once

#include <string>

#include "member/cli/config/settings.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Reads etcd's YAML configuration file. A key without a value is unset, and an unknown key gives a
// notice. Anything ambiguous, such as a duplicate key, is an error.
absl::StatusOr<Settings> ReadConfigFile(const std::string& path);

}  // namespace quorate::cli
