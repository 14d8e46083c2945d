#include "member/engine/takeover.h"

#include <algorithm>

namespace quorate::engine {
namespace {

absl::Status DeleteOldFiles(Disk& disk, const std::string& directory) {
  // An earlier process may have been killed between renaming the folder and syncing the directory.
  QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  QUORATE_ASSIGN_OR_RETURN(const auto names, disk.List(directory));
  for (const std::string& name : names) {
    // NFS gives a deleted file such a name for as long as it is open.
    const bool kept =
        name == kInstalledFolder || name == kIncomingFolder || name.starts_with(".nfs");
    if (!kept) QUORATE_RETURN_IF_ERROR(disk.Remove(JoinPath(directory, name)));
  }
  QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  return disk.Rename(JoinPath(directory, kInstalledFolder), JoinPath(directory, kMovingFolder));
}

absl::Status MoveNewFiles(Disk& disk, const std::string& directory) {
  const std::string moving = JoinPath(directory, kMovingFolder);
  QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  QUORATE_ASSIGN_OR_RETURN(const auto names, disk.List(moving));
  for (const std::string& name : names) {
    QUORATE_RETURN_IF_ERROR(disk.Rename(JoinPath(moving, name), JoinPath(directory, name)));
  }
  QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(directory));
  QUORATE_RETURN_IF_ERROR(disk.Remove(moving));
  return disk.SyncDirectory(directory);
}

}  // namespace

absl::Status TakeOver(Disk& disk, const std::string& directory, const std::string& built) {
  QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(built));
  QUORATE_RETURN_IF_ERROR(disk.Rename(built, JoinPath(directory, kInstalledFolder)));
  return ResumeTakeover(disk, directory);
}

absl::Status ResumeTakeover(Disk& disk, const std::string& directory) {
  const auto names = disk.List(directory);
  if (!names.ok()) return absl::IsNotFound(names.status()) ? absl::OkStatus() : names.status();
  if (std::ranges::count(*names, kInstalledFolder) > 0) {
    QUORATE_RETURN_IF_ERROR(DeleteOldFiles(disk, directory));
  } else if (std::ranges::count(*names, kMovingFolder) == 0) {
    return absl::OkStatus();
  }
  return MoveNewFiles(disk, directory);
}

}  // namespace quorate::engine
