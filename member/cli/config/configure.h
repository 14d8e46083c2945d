#pragma once

#include "member/cli/config/config.h"
#include "member/cli/config/settings.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Fills in the defaults, and validates each value and their combination. Reads no file. The initial
// cluster is checked separately, because it matters only for a blank data directory.
absl::StatusOr<Config> Configure(const Settings& settings, const flags::Memory& memory = {});

}  // namespace quorate::cli
