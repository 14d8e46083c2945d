// Puts a database that was built in a subfolder in the place of the one in the folder itself.
// Nothing is copied, and a crash at any point leaves the old one or the new.
#pragma once

#include <string>

#include "member/common/base/disk.h"

namespace quorate::engine {

// `built` is a folder beneath `directory`, with durable files that nobody has open.
absl::Status TakeOver(Disk& disk, const std::string& directory, const std::string& built);

// Ends a takeover that a crash has cut short, if there is one. Call it before opening `directory`.
absl::Status ResumeTakeover(Disk& disk, const std::string& directory);

// Where databases are built. A takeover leaves it alone.
inline constexpr char kIncomingFolder[] = "incoming";
// The new database's folder has the first name while the old files are deleted, and the second
// while its own are moved up. Giving it the first is what makes it count.
inline constexpr char kInstalledFolder[] = "installed";
inline constexpr char kMovingFolder[] = "moving";

}  // namespace quorate::engine
