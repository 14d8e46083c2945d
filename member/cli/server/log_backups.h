// The backups of a rotated log file, named as etcd names them: those of etcd.log are
// etcd-2027-01-04T10-00-00.000.log, and the same with .gz.
#pragma once

#include <filesystem>

#include "member/cli/config/log_rotation.h"
#include "member/common/base/clock.h"

namespace quorate::cli {

std::filesystem::path BackupPath(const std::filesystem::path& log, const LogRotation& rotation,
                                 WallTime time);

// Deletes the backups of `log` that are too many or too old, and compresses the rest if asked to.
// It touches only regular files with exactly such a name. It goes on after an error, and returns
// the first.
absl::Status TidyBackups(const std::filesystem::path& log, const LogRotation& rotation,
                         WallTime now);

}  // namespace quorate::cli
