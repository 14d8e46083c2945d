#include "member/replica/data_dir.h"

#include <algorithm>
#include <filesystem>

#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/replica/log_recovery.h"
#include "member/replica/stored_state.h"
#include "member/replica/unused_directory.h"
#include "member/replica/wal_dir.h"

namespace quorate::replica {
namespace {

constexpr uint32_t kFormatWithLogInside = 1;

// The identity file is this line, with the checksum of the rest, and then an api::Identity.
std::string FirstLine(std::string_view record) {
  return fmt::format("quorate {:016x}\n", Checksum(record));
}

absl::StatusOr<api::Identity> ReadIdentity(Disk& disk, const std::string& directory) {
  const std::string path = JoinPath(directory, kIdentityFile);
  QUORATE_ASSIGN_OR_RETURN(const std::string bytes, disk.Read(path));
  const std::string record = bytes.substr(bytes.find('\n') + 1);
  api::Identity identity;
  if (bytes != FirstLine(record) + record || !identity.ParseFromString(record)) {
    return absl::DataLossError(fmt::format("{} is damaged", path));
  }
  if (identity.format() > DataDir::kFormat) {
    return absl::FailedPreconditionError(
        fmt::format("{} has format {}, and this version reads up to {}; run a newer Quorate",
                    directory, identity.format(), DataDir::kFormat));
  }
  return identity;
}

// Returns an empty identity, with no incarnation, if the directory is unused.
absl::StatusOr<api::Identity> Examine(Disk& disk, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const std::string wal_entry,
                           EntryThatHoldsWalDir(options.data_dir, options.wal_dir));
  absl::StatusOr<api::Identity> identity = ReadIdentity(disk, options.data_dir);
  if (!absl::IsNotFound(identity.status())) return identity;
  QUORATE_RETURN_IF_ERROR(CheckDirectoryIsUnused(disk, options.data_dir, wal_entry));
  QUORATE_RETURN_IF_ERROR(CheckWalDirIsUnused(disk, options.wal_dir, api::Identity()));
  return api::Identity();
}

absl::StatusOr<std::unique_ptr<File>> CreateAndLock(Disk& disk, const std::string& path,
                                                    std::string_view flag) {
  QUORATE_RETURN_IF_ERROR(disk.CreateDirectory(path));
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<File> lock, disk.Open(JoinPath(path, kLockFile)));
  absl::Status locked = lock->Lock();
  if (locked.ok()) return lock;
  if (!absl::IsUnavailable(locked)) return locked;
  return absl::FailedPreconditionError(fmt::format(
      "{} is in use by another process; stop it, or give {} another directory", path, flag));
}

absl::Status RemoveStamp(Disk& disk, const std::string& directory) {
  QUORATE_RETURN_IF_ERROR(disk.Remove(JoinPath(directory, kWalStampFile)));
  return disk.SyncDirectory(directory);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataDir>> DataDir::Open(const Options& options,
                                                       Environment& environment) {
  Disk& disk = environment.disk;
  const std::string& path = options.data_dir;
  // Check before the lock file is created, to leave a wrong directory untouched, and again with the
  // lock.
  QUORATE_RETURN_IF_ERROR(Examine(disk, options).status());
  std::unique_ptr<DataDir> directory(new DataDir(options, environment));
  QUORATE_ASSIGN_OR_RETURN(directory->lock_, CreateAndLock(disk, path, "--data-dir"));
  QUORATE_ASSIGN_OR_RETURN(api::Identity identity, Examine(disk, options));
  QUORATE_RETURN_IF_ERROR(directory->LockWalDir(identity));
  if (identity.incarnation() != 0) {
    // An earlier process may have been killed between renaming the file and syncing the directory.
    QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(path));
    directory->identity_ = identity;
  } else {
    identity.set_format(kFormatWithLogInside);
    identity.set_incarnation(environment.random.Next());
    QUORATE_RETURN_IF_ERROR(directory->Save(identity));
  }
  directory->incarnation_ = Incarnation{identity.incarnation()};
  if (!directory->blank()) QUORATE_RETURN_IF_ERROR(directory->FollowLog());
  return directory;
}

// Every copy of the log that was made before this stop is now recognised as older.
DataDir::~DataDir() {
  if (wal_stamps_) wal_stamps_->Advance().IgnoreError();
}

absl::Status DataDir::CheckWalDir(const api::Identity& identity) const {
  Disk& disk = environment_.disk;
  return identity.cluster_id() == 0
             ? CheckWalDirIsUnused(disk, options_.wal_dir, identity)
             : CheckWalDirIsOwn(disk, options_.data_dir, options_.wal_dir, identity);
}

absl::Status DataDir::LockWalDir(const api::Identity& identity) {
  QUORATE_RETURN_IF_ERROR(CheckWalDir(identity));
  if (options_.wal_dir.empty()) return absl::OkStatus();
  QUORATE_ASSIGN_OR_RETURN(wal_dir_lock_,
                           CreateAndLock(environment_.log_disk(), options_.wal_dir, "--wal-dir"));
  return CheckWalDir(identity);
}

// Records where the log is now, before anything is appended to it.
absl::Status DataDir::FollowLog() {
  const bool was_inside = identity_.wal_dir().empty();
  const bool inside = options_.wal_dir.empty();
  Disk& disk = environment_.disk;
  if (was_inside && inside) {
    // If the log was moved out and the flag forgotten, the next start needs the stamp.
    const auto names = disk.List(wal_options().directory);
    const bool has_log = names.ok() && std::ranges::any_of(*names, wal::IsLogFile);
    return has_log ? RemoveStamp(disk, options_.data_dir) : absl::OkStatus();
  }
  api::Identity identity = identity_;
  QUORATE_RETURN_IF_ERROR(DescribeLogPlace(identity));
  const bool moved = identity.wal_dir() != identity_.wal_dir();
  QUORATE_RETURN_IF_ERROR(CheckLog(moved));

  const std::string path = wal_options().directory;
  QUORATE_ASSIGN_OR_RETURN(const std::optional<WalStamp> last,
                           ReadWalStamp(disk, options_.data_dir));
  const WalStamp next =
      last.value_or(WalStamp{incarnation_}).FirstOfNextRun(environment_.random.Next());
  QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<WalStamps> stamps, OpenStamps(next));
  if (inside) {
    // It came along with the log, and nothing would ever release its space.
    QUORATE_RETURN_IF_ERROR(disk.Remove(JoinPath(path, kReserveFile)));
  } else {
    wal_stamps_ = std::move(stamps);
  }

  if (!moved) return absl::OkStatus();
  LogInfo("the log has moved from={} to={}", WalPath(options_.data_dir, identity_.wal_dir()), path);
  QUORATE_RETURN_IF_ERROR(Save(identity));
  return inside ? RemoveStamp(disk, options_.data_dir) : absl::OkStatus();
}

// New stamps disown every other copy of the log, so this copy must be usable first.
absl::Status DataDir::CheckLog(bool moved) const {
  wal::WalContents contents;
  QUORATE_RETURN_IF_ERROR(wal::Wal::Read(environment_.disk, wal_options(), contents));
  if (!moved) return absl::OkStatus();
  QUORATE_ASSIGN_OR_RETURN(const StoredState state,
                           StoredState::Open(options_, environment_, *this));
  const std::string path = wal_options().directory;
  if (identity_.wal_dir().empty()) {
    QUORATE_RETURN_IF_ERROR(CheckMovedLogIsCurrent(path, contents.reach, state.store->applied()));
  }
  // Only the mark shows a last segment that is missing or cut short.
  const api::Position reach = contents.reach;

  QUORATE_ASSIGN_OR_RETURN(const raft::Log log, RecoverLog(std::move(contents), *state.store));
  if (!log.doubt()) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "the log in {} is incomplete: it once reached index {}; copy all of its files again, or "
      "first start the member with the log in {}",
      path, reach.index(), WalPath(options_.data_dir, identity_.wal_dir())));
}

absl::Status DataDir::DescribeLogPlace(api::Identity& identity) const {
  const bool inside = options_.wal_dir.empty();
  std::error_code error;
  identity.set_format(inside ? kFormatWithLogInside : kFormat);
  identity.set_wal_dir(inside ? "" : std::filesystem::absolute(options_.wal_dir, error).string());
  return absl::ErrnoToStatus(error.value(), "cannot find the working directory");
}

absl::StatusOr<std::unique_ptr<WalStamps>> DataDir::OpenStamps(const WalStamp& stamp) const {
  return WalStamps::Open({environment_.log_disk(), wal_options().directory},
                         {environment_.disk, options_.data_dir}, stamp);
}

absl::StatusOr<api::Identity> DataDir::PeekIdentity(Disk& disk, const std::string& path) {
  return ReadIdentity(disk, path);
}

wal::Wal::Options DataDir::wal_options() const {
  return {WalPath(options_.data_dir, options_.wal_dir), Raw(incarnation_),
          options_.log_segment_bytes};
}

std::string DataDir::state_path() const { return JoinPath(options_.data_dir, kStateFolder); }

std::string DataDir::scratch_path() const { return JoinPath(options_.data_dir, kScratchFolder); }

absl::Status DataDir::Prepare(api::LogWrite first, const Fill& fill) const {
  Disk& disk = environment_.disk;
  absl::Status status = Build(first, fill);
  status.Update(disk.Remove(scratch_path()));
  if (!status.ok()) disk.Remove(state_path()).IgnoreError();
  return status;
}

absl::Status DataDir::Build(api::LogWrite& first, const Fill& fill) const {
  Disk& disk = environment_.disk;
  QUORATE_RETURN_IF_ERROR(disk.Remove(scratch_path()));
  QUORATE_RETURN_IF_ERROR(disk.Remove(state_path()));
  QUORATE_ASSIGN_OR_RETURN(const auto engine,
                           environment_.open_engine(state_path(), /*create=*/true));
  if (fill) QUORATE_RETURN_IF_ERROR(fill(*engine, first));
  QUORATE_RETURN_IF_ERROR(engine->Flush());
  // The stamp goes first, so that after a crash the member knows the unfinished log for its own.
  if (!options_.wal_dir.empty()) QUORATE_RETURN_IF_ERROR(OpenStamps({incarnation_}).status());
  QUORATE_RETURN_IF_ERROR(wal::Wal::Create(environment_.log_disk(), wal_options(), first));
  return disk.SyncDirectory(options_.data_dir);
}

absl::Status DataDir::CommitIdentity(ClusterId cluster, MemberId self,
                                     const admin::v1::Origin* origin) {
  api::Identity identity = identity_;
  identity.set_cluster_id(Raw(cluster));
  identity.set_member_id(Raw(self));
  if (origin != nullptr) *identity.mutable_origin() = *origin;
  QUORATE_RETURN_IF_ERROR(DescribeLogPlace(identity));
  QUORATE_RETURN_IF_ERROR(Save(identity));
  return FollowLog();
}

absl::Status DataDir::MarkRemoved(const std::string& reason, bool fenced) {
  api::Identity identity = identity_;
  identity.set_dismissal(reason);
  identity.set_fenced(fenced);
  return Save(identity);
}

absl::Status DataDir::SetDiverged(const std::string& reason) {
  api::Identity identity = identity_;
  identity.set_dismissal(reason);
  identity.set_diverged(!reason.empty());
  return Save(identity);
}

absl::Status DataDir::Save(const api::Identity& identity) {
  const std::string record = identity.SerializeAsString();
  QUORATE_RETURN_IF_ERROR(
      environment_.disk.Replace(options_.data_dir, kIdentityFile, FirstLine(record) + record));
  identity_ = identity;
  return absl::OkStatus();
}

absl::Status DataDir::CheckPresent(Disk& disk, const std::string& path, Incarnation incarnation) {
  const absl::StatusOr<api::Identity> identity = ReadIdentity(disk, path);
  const bool replaced = identity.ok() && Incarnation{identity->incarnation()} != incarnation;
  if (replaced || absl::IsNotFound(identity.status())) {
    return absl::DataLossError(fmt::format("{} was wiped while the member ran", path));
  }
  // Other errors, such as too many open files, say nothing about the directory.
  return absl::IsDataLoss(identity.status()) ? identity.status() : absl::OkStatus();
}

}  // namespace quorate::replica
