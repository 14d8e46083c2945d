// Checks that the flags of backups and of standbys fit together.
#pragma once

#include "member/cli/config/configure.h"

namespace quorate::cli {

absl::Status CheckBackup(const Config& config, const Settings& settings);
absl::Status CheckFollow(const Config& config, const Settings& settings);

}  // namespace quorate::cli
