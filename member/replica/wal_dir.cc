#include "member/replica/wal_dir.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "member/replica/data_dir.h"
#include "member/replica/unused_directory.h"
#include "member/replica/wal_stamps.h"
#include "member/wal/segment.h"

namespace quorate::replica {
namespace {

namespace fs = std::filesystem;

// A member deletes or overwrites these in its data directory.
constexpr std::string_view kNoPlaceForLog[] = {".",           kStateFolder,         kScratchFolder,
                                               kLockFile,     kIdentityFile,        kReserveFile,
                                               kWalStampFile, kRestoreStagingFolder};

template <typename... Args>
absl::Status WrongWalDir(fmt::format_string<Args...> format, Args&&... args) {
  return absl::FailedPreconditionError(fmt::format(format, std::forward<Args>(args)...));
}

absl::StatusOr<std::vector<std::string>> NamesIfAny(Disk& disk, const std::string& directory) {
  absl::StatusOr<std::vector<std::string>> names = disk.List(directory);
  return absl::IsNotFound(names.status()) ? std::vector<std::string>() : names;
}

bool IsSegment(const std::string& name) { return wal::SegmentNumber(name).has_value(); }

// etcd's segments are named SEQUENCE-INDEX.wal.
bool IsSegmentOfEtcd(const std::string& name) { return name.ends_with(".wal") && !IsSegment(name); }

absl::Status CheckHoldsNoOtherData(const std::string& wal_dir,
                                   const std::vector<std::string>& names) {
  if (std::ranges::any_of(names, IsSegmentOfEtcd)) {
    return WrongWalDir(
        "{} holds a log of etcd, and is left as it is; set --wal-dir to another directory",
        wal_dir);
  }
  if (std::ranges::count(names, kIdentityFile) > 0) {
    return WrongWalDir("{} is a data directory; give --wal-dir a directory of its own", wal_dir);
  }
  return absl::OkStatus();
}

absl::Status LogOfAnother(const std::string& path, const std::string& last_place) {
  return WrongWalDir(
      "{} holds the log of another member, and is left as it is; this member's log was last in {}, "
      "so check --wal-dir and which disk is mounted there",
      path, last_place);
}

absl::Status CheckLogHasLeft(Disk& disk, const std::string& inner, const std::string& wal_dir) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIfAny(disk, inner));
  std::error_code missing;
  if (std::ranges::none_of(names, IsSegment) || fs::equivalent(inner, wal_dir, missing)) {
    return absl::OkStatus();
  }
  return WrongWalDir(
      "this member's log is in {0}, but --wal-dir is {1}; drop the flag, or move all files of {0} "
      "into an empty {1}",
      inner, wal_dir);
}

std::string FirstStep(const fs::path& from, const fs::path& to) {
  const fs::path way = to.lexically_relative(from);
  return way.empty() || *way.begin() == ".." ? "" : way.begin()->string();
}

}  // namespace

std::string WalPath(const std::string& data_dir, const std::string& wal_dir) {
  return wal_dir.empty() ? JoinPath(data_dir, kWalFolder) : wal_dir;
}

absl::StatusOr<std::string> EntryThatHoldsWalDir(const std::string& data_dir,
                                                 const std::string& wal_dir) {
  if (wal_dir.empty()) return "";
  try {
    const fs::path data = fs::absolute(data_dir);
    const fs::path wal = fs::absolute(wal_dir);
    // A symbolic link can lead into the data directory, and an entry of it can be a link.
    std::string entry = FirstStep(fs::weakly_canonical(data), fs::weakly_canonical(wal));
    if (entry.empty()) entry = FirstStep(data.lexically_normal(), wal.lexically_normal());
    if (std::ranges::count(kNoPlaceForLog, entry) == 0) return entry;
  } catch (const fs::filesystem_error& error) {
    return absl::ErrnoToStatus(error.code().value(), "cannot open " + error.path1().string());
  }
  return WrongWalDir(
      "the member needs {} for its data; give --wal-dir a directory of its own, such as {}",
      wal_dir, JoinPath(data_dir, kWalFolder));
}

absl::Status CheckWalDirIsUnused(Disk& disk, const std::string& wal_dir,
                                 const api::Identity& identity) {
  if (wal_dir.empty()) return absl::OkStatus();
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIfAny(disk, wal_dir));
  QUORATE_RETURN_IF_ERROR(CheckHoldsNoOtherData(wal_dir, names));
  const absl::StatusOr<std::optional<WalStamp>> stamp = ReadWalStamp(disk, wal_dir);
  if (stamp.ok() && *stamp == WalStamp{Incarnation{identity.incarnation()}}) {
    return absl::OkStatus();
  }
  if (std::ranges::any_of(names, IsSegment) || std::ranges::count(names, kWalStampFile) > 0) {
    return WrongWalDir(
        "{} holds a member's log, but the data directory holds no member; check --data-dir and "
        "which disk is mounted there, or move the log away to start a new member",
        wal_dir);
  }
  for (const std::string& name : names) {
    if (!wal::IsLogFile(name) && name != kReserveFile) continue;
    return WrongWalDir(
        "{} holds {}, which a member would overwrite; move that away, or set --wal-dir to another "
        "directory",
        wal_dir, name);
  }
  return absl::OkStatus();
}

absl::Status CheckWalDirIsOwn(Disk& disk, const std::string& data_dir, const std::string& wal_dir,
                              const api::Identity& identity) {
  const bool was_inside = identity.wal_dir().empty();
  if (was_inside && wal_dir.empty()) return absl::OkStatus();
  const std::string path = WalPath(data_dir, wal_dir);
  const std::string last_place = WalPath(data_dir, identity.wal_dir());
  if (was_inside) QUORATE_RETURN_IF_ERROR(CheckLogHasLeft(disk, last_place, wal_dir));

  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIfAny(disk, path));
  QUORATE_RETURN_IF_ERROR(CheckHoldsNoOtherData(path, names));
  if (std::ranges::none_of(names, IsSegment)) {
    return WrongWalDir(
        "{} holds no log, and this member's log was last in {}; mount its disk, and set --wal-dir "
        "to where the log is, or replace this member if the log is lost",
        path, last_place);
  }

  QUORATE_ASSIGN_OR_RETURN(const std::optional<WalStamp> found, ReadWalStamp(disk, path));
  QUORATE_ASSIGN_OR_RETURN(const std::optional<WalStamp> expected, ReadWalStamp(disk, data_dir));
  if (!expected && !was_inside) {
    return absl::DataLossError(fmt::format("{} is missing", JoinPath(data_dir, kWalStampFile)));
  }
  // Without a stamp, the mark's salt names the owner.
  const bool own =
      found ? Raw(found->owner) == identity.incarnation()
            : !absl::IsDataLoss(wal::Mark::Read(disk, path, identity.incarnation()).status());
  if (!own) return LogOfAnother(path, last_place);
  if (std::error_code missing; was_inside && fs::equivalent(last_place, path, missing)) {
    return absl::OkStatus();
  }
  // A log inside the data directory is stamped only at a stop, and a start removes `expected`.
  if (!expected) {
    return WrongWalDir(
        "this member did not stop cleanly, or last ran an earlier version, so {} could be an older "
        "copy of its log; put the newest log back into {}, start and stop the member without "
        "--wal-dir, and then move the log",
        path, last_place);
  }
  if (found && found->Continues(*expected)) return absl::OkStatus();
  return WrongWalDir(
      "{} holds an older copy of this member's log, or a log that went on with another copy of the "
      "data directory; "
      "this one's log was last in {}; mount its disk, and set "
      "--wal-dir to where that log is, or replace this member if that log is lost",
      path, last_place);
}

absl::Status CheckMovedLogIsCurrent(const std::string& wal_dir, const api::Position& reach,
                                    const api::Position& applied) {
  if (!wal::Precedes(reach, applied)) return absl::OkStatus();
  return WrongWalDir(
      "{} holds an older copy of this member's log: it ends at index {}, and the state is at {}; "
      "put the newest log back into the data directory, start and stop the member without "
      "--wal-dir, and then move the log",
      wal_dir, reach.index(), applied.index());
}

}  // namespace quorate::replica
