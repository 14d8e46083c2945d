#pragma once

#include "member/cli/config/config.h"
#include "member/cli/config/settings.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Fills in the defaults, and validates each value and their combination. Reads no file. The initial
// cluster is checked separately, because it matters only for a blank data directory.
// `default_host` is as for DeriveUrls.
absl::StatusOr<Config> Configure(const Settings& settings, const flags::Memory& memory = {},
                                 const std::string& default_host = "");

}  // namespace quorate::cli
