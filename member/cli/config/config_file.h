#pragma once

#include <string>

#include "member/cli/config/settings.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Reads etcd's YAML configuration file. A key without a value is unset. What etcd silently
// ignores, such as an unknown key or the first of two equal keys, gives a notice.
absl::StatusOr<Settings> ReadConfigFile(const std::string& path);

}  // namespace quorate::cli
