#pragma once

#include "member/cli/commands/backup_flags.h"

namespace quorate::cli {

// Prints the result to standard output and, if it takes a while, progress to standard error.
absl::Status RunBackupCommand(const BackupCommand& command);

}  // namespace quorate::cli
