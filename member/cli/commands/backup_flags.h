// The command line of `quorate backup`. No I/O.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/backup/bucket/open.h"
#include "member/backup/restore/offline_from_archive.h"

namespace quorate::cli {

struct BackupCommand {
  enum class Verb { kHelp, kList, kVerify, kRestore, kPrune };

  Verb verb = Verb::kHelp;
  std::string help;
  bucket::Options storage;
  std::string encryption_key_file;
  bool json = false;
  // Each field is empty unless its flag was given.
  archive::TimelineSelector selector;

  // These three are for a restore.
  archive::RestoreTarget target;
  std::string data_dir;
  std::string wal_dir;
  api::Member member;
};

// `arguments` are those after "backup". A relative time counts from `now`.
absl::StatusOr<BackupCommand> ReadBackupCommand(std::span<const std::string_view> arguments,
                                                WallTime now);

}  // namespace quorate::cli
