// The command line of `quorate snapshot`, which is that of `etcdutl snapshot` and `save`. No I/O.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "member/backup/restore/offline_from_snapshot.h"
#include "member/cli/commands/snapshot_report.h"

namespace quorate::cli {

struct SnapshotHelp {
  std::string text;
};

struct SnapshotStatus {
  std::string file;
  ReportFormat format;
};

struct SnapshotRestore {
  std::string file;
  restore::SnapshotOptions options;
};

struct SnapshotSave {
  std::string file;
  std::string data_dir;
  std::string wal_dir;
  bool allow_partial = false;
};

using SnapshotCommand = std::variant<SnapshotHelp, SnapshotStatus, SnapshotRestore, SnapshotSave>;

// `arguments` are those after "snapshot".
absl::StatusOr<SnapshotCommand> ReadSnapshotCommand(std::span<const std::string_view> arguments);

}  // namespace quorate::cli
