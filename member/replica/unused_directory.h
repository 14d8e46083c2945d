// Whether a directory that has no identity file may become a member's data directory.
#pragma once

#include <absl/status/status.h>

#include <string>

#include "member/common/base/disk.h"

namespace quorate::replica {

inline constexpr char kLockFile[] = "lock";
inline constexpr char kScratchFolder[] = "scratch";
// Where an offline restore builds a data directory.
inline constexpr char kRestoreStagingFolder[] = "unfinished-restore";

// The directory may be missing, and may hold other files, as a home folder does. It is refused if a
// member would overwrite something in it, or if starting empty would hide data that the user
// probably meant. Returns DataLoss if it was a member's. It changes nothing.
//
// `wal_entry` is the name, if any, below which --wal-dir lies. It may exist, as a mount point does.
absl::Status CheckDirectoryIsUnused(Disk& disk, const std::string& directory,
                                    const std::string& wal_entry);

}  // namespace quorate::replica
