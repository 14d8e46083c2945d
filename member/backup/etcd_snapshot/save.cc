#include "member/backup/etcd_snapshot/save.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "member/backup/etcd_snapshot/export.h"
#include "member/common/base/disk.h"

namespace quorate::etcd_snapshot {
namespace {

absl::Status TargetExists(const std::string& file) {
  return absl::AlreadyExistsError(
      fmt::format("{} exists, and is left as it is; give another file name", file));
}

bool NameIsTaken(const std::string& file) {
  std::error_code error;
  return std::filesystem::exists(std::filesystem::symlink_status(file, error));
}

absl::StatusOr<uint64_t> WriteSnapshot(
    Export& source, const std::string& path,
    const std::function<absl::Status(uint64_t, uint64_t)>& progress) {
  QUORATE_ASSIGN_OR_RETURN(const auto file, SystemDisk().Open(path));
  uint64_t written = 0;
  for (std::string bytes; !source.done(); bytes.clear()) {
    QUORATE_RETURN_IF_ERROR(progress(written, source.size()));
    QUORATE_RETURN_IF_ERROR(source.Step(bytes));
    if (source.done()) bytes += source.digest();
    QUORATE_RETURN_IF_ERROR(file->Write(written, bytes));
    written += bytes.size();
  }
  QUORATE_RETURN_IF_ERROR(file->Sync());
  return written;
}

absl::Status RenameToNew(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) {
    return absl::OkStatus();
  }
  // Some file systems, such as NFS, do not know that flag.
  return NameIsTaken(to) ? TargetExists(to) : SystemDisk().Rename(from, to);
}

std::filesystem::path FolderOf(const std::string& file) {
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  return folder.empty() ? "." : folder;
}

}  // namespace

absl::Status CheckSaveTarget(const std::string& file, const std::string& data_dir) {
  if (NameIsTaken(file)) return TargetExists(file);
  std::error_code error;
  std::filesystem::path folder = std::filesystem::canonical(FolderOf(file), error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + file);
  for (; !std::filesystem::equivalent(folder, data_dir, error); folder = folder.parent_path()) {
    if (!folder.has_relative_path()) return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format(
      "{} is in the data directory, which must not change; give a file elsewhere", file));
}

absl::StatusOr<uint64_t> Save(
    std::shared_ptr<const engine::Reader> view, const std::string& file,
    const std::function<absl::Status(uint64_t done, uint64_t total)>& progress) {
  std::string temporary = file + ".unfinished-XXXXXX";
  const int created = mkstemp(temporary.data());
  if (created < 0) return absl::ErrnoToStatus(errno, "cannot create " + file);
  close(created);
  Export source(std::move(view));
  absl::StatusOr<uint64_t> size = WriteSnapshot(source, temporary, progress);
  absl::Status saved = size.ok() ? RenameToNew(temporary, file) : size.status();
  if (!saved.ok()) {
    SystemDisk().Remove(temporary).IgnoreError();
    return saved;
  }
  QUORATE_RETURN_IF_ERROR(SystemDisk().SyncDirectory(FolderOf(file)));
  return size;
}

}  // namespace quorate::etcd_snapshot
