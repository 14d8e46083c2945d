#pragma once

#include <string>

#include "member/cli/commands/snapshot_flags.h"

namespace quorate::cli {

// Exports a stopped member, and returns the lines that say what the file holds.
absl::StatusOr<std::string> SaveStoppedMember(const SnapshotSave& command);

}  // namespace quorate::cli
