#pragma once

#include "member/cli/config.h"
#include "member/cli/settings.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Fills in the defaults, and checks each value and that they fit together. It reads no file. The
// initial cluster is checked apart, because it matters only to a blank data directory.
absl::StatusOr<Config> Configure(const Settings& settings, const flags::Memory& memory = {});

}  // namespace quorate::cli
