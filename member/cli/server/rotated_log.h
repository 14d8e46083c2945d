#pragma once

#include <string>

#include "member/cli/config/log_rotation.h"
#include "member/common/base/log_output.h"

namespace quorate::cli {

// Opens the log file at `path` for SetLogOutput. Before a line would take the file past its size,
// the file becomes a backup (log_backups.h), and a new one is begun. If that fails, lines still go
// to the old file. Only a regular file is rotated, so a link such as /dev/stdout stays in place.
absl::StatusOr<WriteLogLine> OpenRotatedLog(const LogRotation& rotation, const std::string& path);

}  // namespace quorate::cli
