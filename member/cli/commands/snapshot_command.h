#pragma once

#include "member/cli/commands/snapshot_flags.h"

namespace quorate::cli {

// Prints the result to standard output and, for a large file, progress to standard error.
absl::Status RunSnapshotCommand(const SnapshotCommand& command);

}  // namespace quorate::cli
