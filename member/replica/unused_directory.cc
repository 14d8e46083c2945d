#include "member/replica/unused_directory.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "member/replica/data_dir.h"

namespace quorate::replica {
namespace {

// Besides these, a member overwrites only the reserve.
constexpr std::string_view kOverwrittenNames[] = {kWalFolder, kStateFolder, kScratchFolder,
                                                  kWalStampFile};

// What a first start that was cut short, a wipe under a running member, or mkfs leaves behind.
bool IsLeftover(const std::string& name) {
  return name == kLockFile || name == kReserveFile || name == "lost+found" ||
         name == fmt::format("{}{}", kIdentityFile, Disk::kTemporarySuffix);
}

bool IsDataDirectory(Disk& disk, const std::string& path) {
  const auto names = disk.List(path);
  return names.ok() && std::ranges::count(*names, kIdentityFile) > 0 &&
         (std::ranges::count(*names, kWalFolder) > 0 ||
          std::ranges::count(*names, kWalStampFile) > 0);
}

absl::Status NameIsTaken(const std::string& directory, std::string_view name) {
  return absl::FailedPreconditionError(
      fmt::format("{} holds {}, which a member would overwrite; move that away, or set --data-dir "
                  "to another directory",
                  directory, name));
}

// A restore that ran as another user leaves a folder that this user cannot list. A name that is too
// long is an invalid argument.
bool MayExist(Disk& disk, const std::string& folder) {
  const absl::Status listed = disk.List(folder).status();
  return !absl::IsNotFound(listed) && !absl::IsInvalidArgument(listed);
}

absl::Status RestoreIsUnfinished(const std::string& directory, const std::string& staging) {
  return absl::FailedPreconditionError(
      fmt::format("a restore into {} has not finished; wait for it or run it again, or delete {} "
                  "to start empty",
                  directory, staging));
}

}  // namespace

absl::Status CheckDirectoryIsUnused(Disk& disk, const std::string& directory,
                                    const std::string& wal_entry) {
  auto names = disk.List(directory);
  if (absl::IsNotFound(names.status())) names = std::vector<std::string>();
  if (!names.ok()) return names.status();
  // etcd keeps its own log in member/wal, and the rest of its data in member/snap.
  if (!wal_entry.empty() &&
      absl::IsNotFound(disk.List(JoinPath(directory, "member/snap")).status())) {
    std::erase(*names, wal_entry);
  }
  const auto has = [&](std::string_view name) { return std::ranges::count(*names, name) > 0; };
  if (has(kLockFile) && (has(kWalFolder) || has(kStateFolder))) {
    return absl::DataLossError(fmt::format("{} is missing", JoinPath(directory, kIdentityFile)));
  }
  if (has("member")) {
    return absl::FailedPreconditionError(fmt::format(
        "{} is a data directory of etcd, and is left as it is; to migrate, run `etcdctl snapshot "
        "save FILE` against etcd, then `quorate snapshot restore FILE --data-dir NEW`",
        directory));
  }
  const std::string beside = fmt::format(
      "{}.{}", directory.substr(0, directory.find_last_not_of('/') + 1), kRestoreStagingFolder);
  for (const std::string& staging : {JoinPath(directory, kRestoreStagingFolder), beside}) {
    if (MayExist(disk, staging)) return RestoreIsUnfinished(directory, staging);
  }
  for (const std::string_view name : kOverwrittenNames) {
    if (has(name)) return NameIsTaken(directory, name);
  }
  // Among other files, one of this name may well be the user's.
  if (has(kReserveFile) && !std::ranges::all_of(*names, IsLeftover)) {
    return NameIsTaken(directory, kReserveFile);
  }
  for (const std::string& name : *names) {
    const std::string path = JoinPath(directory, name);
    if (!IsDataDirectory(disk, path)) continue;
    return absl::FailedPreconditionError(
        fmt::format("{} has no data, but {} is a data directory; set --data-dir to that, or move "
                    "it away to start empty",
                    directory, path));
  }
  return absl::OkStatus();
}

}  // namespace quorate::replica
