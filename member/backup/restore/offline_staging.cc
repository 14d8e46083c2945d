#include "member/backup/restore/offline_staging.h"

#include <algorithm>

#include "member/replica/data_dir.h"
#include "member/replica/unused_directory.h"
#include "member/replica/wal_dir.h"

namespace quorate::restore {
namespace {

using replica::kIdentityFile;
using replica::kRestoreStagingFolder;

// These are moved before the identity file. A data directory has either the log or its stamp.
constexpr std::string_view kParts[] = {replica::kStateFolder, replica::kWalFolder,
                                       replica::kWalStampFile};

}  // namespace

Staging::Staging(Disk& disk, std::string target, bool inside, std::string wal_entry)
    : disk_(disk),
      target_(std::move(target)),
      inside_(inside),
      wal_entry_(std::move(wal_entry)),
      root_(fmt::format("{}{}{}", target_, inside ? '/' : '.', kRestoreStagingFolder)) {}

absl::StatusOr<std::unique_ptr<Staging>> Staging::Open(Disk& disk, const std::string& target,
                                                       const std::string& wal_dir) {
  const std::string trimmed =
      target.substr(0, std::max<size_t>(target.find_last_not_of('/') + 1, 1));
  QUORATE_ASSIGN_OR_RETURN(const std::string wal_entry,
                           replica::EntryThatHoldsWalDir(trimmed, wal_dir));
  const bool inside = !wal_entry.empty() || !absl::IsNotFound(disk.List(trimmed).status());
  std::unique_ptr<Staging> staging(new Staging(disk, trimmed, inside, wal_entry));
  if (wal_dir.find(kRestoreStagingFolder) != std::string::npos) {
    return absl::InvalidArgumentError(
        fmt::format("a restore deletes its folder {}; give --wal-dir another directory",
                    kRestoreStagingFolder));
  }
  // Once before anything is made, and once under the lock.
  QUORATE_RETURN_IF_ERROR(staging->CheckTargetIsEmpty());
  QUORATE_RETURN_IF_ERROR(replica::CheckWalDirIsUnused(disk, wal_dir, api::Identity()));
  QUORATE_RETURN_IF_ERROR(disk.CreateDirectory(staging->root_));
  QUORATE_ASSIGN_OR_RETURN(auto lock, disk.Open(JoinPath(staging->root_, "lock")));
  if (absl::Status locked = lock->Lock(); !locked.ok()) {
    if (!absl::IsUnavailable(locked)) return locked;
    return absl::FailedPreconditionError(
        fmt::format("another process is restoring into {}; wait for it, or stop it", trimmed));
  }
  staging->lock_ = std::move(lock);
  QUORATE_RETURN_IF_ERROR(staging->CheckTargetIsEmpty());
  QUORATE_RETURN_IF_ERROR(staging->Clear());
  return staging;
}

Staging::~Staging() {
  if (lock_ && Clear().ok()) disk_.Remove(root_).IgnoreError();
}

absl::Status Staging::CheckTargetIsEmpty() const {
  const auto names = disk_.List(target_);
  if (!names.ok()) return absl::IsNotFound(names.status()) ? absl::OkStatus() : names.status();
  for (const std::string& name : *names) {
    if (name == kRestoreStagingFolder || name == "lost+found" || name == wal_entry_) continue;
    if (std::ranges::count(kParts, name) > 0 && MoveWasInterrupted()) continue;
    return absl::FailedPreconditionError(fmt::format(
        "{} is not empty: it holds {}; move it away, or give --data-dir a new directory", target_,
        name));
  }
  return absl::OkStatus();
}

// If it was, the folders in the target are left from a restore, and belong to no member.
bool Staging::MoveWasInterrupted() const {
  return inside_ && disk_.Read(JoinPath(path(), kIdentityFile)).ok() &&
         absl::IsNotFound(disk_.Read(JoinPath(target_, kIdentityFile)).status());
}

absl::Status Staging::Clear() {
  if (MoveWasInterrupted()) {
    for (const std::string_view part : kParts) {
      if (part != wal_entry_) QUORATE_RETURN_IF_ERROR(disk_.Remove(JoinPath(target_, part)));
    }
    QUORATE_RETURN_IF_ERROR(disk_.SyncDirectory(target_));
  }
  return disk_.Remove(path());
}

absl::Status Staging::Publish() {
  if (!inside_) {
    QUORATE_RETURN_IF_ERROR(disk_.Rename(path(), target_));
    return disk_.SyncDirectory(JoinPath(target_, ".."));
  }
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> built, disk_.List(path()));
  for (const std::string_view part : kParts) {
    if (std::ranges::count(built, part) == 0) continue;
    QUORATE_RETURN_IF_ERROR(disk_.Rename(JoinPath(path(), part), JoinPath(target_, part)));
  }
  QUORATE_RETURN_IF_ERROR(disk_.SyncDirectory(target_));
  QUORATE_RETURN_IF_ERROR(
      disk_.Rename(JoinPath(path(), kIdentityFile), JoinPath(target_, kIdentityFile)));
  return disk_.SyncDirectory(target_);
}

}  // namespace quorate::restore
