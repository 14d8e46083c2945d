// Replaces the database in a folder with a database that was built in a subfolder. Nothing is
// copied, and a crash at any point leaves the old database or the new database.
#pragma once

#include <string>

#include "member/common/base/disk.h"

namespace quorate::engine {

// `built` is a folder beneath `directory`, with durable files that nobody has open.
absl::Status TakeOver(Disk& disk, const std::string& directory, const std::string& built);

// Completes a takeover that a crash has interrupted, if any. Call it before opening `directory`.
absl::Status ResumeTakeover(Disk& disk, const std::string& directory);

// Where databases are built. A takeover leaves it alone.
inline constexpr char kIncomingFolder[] = "incoming";
// The new database's folder is named "installed" while the old files are deleted, and "moving"
// while its own files are moved up. The rename to "installed" commits the takeover.
inline constexpr char kInstalledFolder[] = "installed";
inline constexpr char kMovingFolder[] = "moving";

}  // namespace quorate::engine
