#pragma once

#include <string>

#include "member/cli/settings.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Reads etcd's YAML configuration file. A key without a value is unset, and an unknown one gives a
// notice. What could be read in two ways, such as a key that is given twice, is an error.
absl::StatusOr<Settings> ReadConfigFile(const std::string& path);

}  // namespace quorate::cli
