#include "member/replica/data_dir.h"

#include "member/common/base/hash.h"
#include "member/replica/unused_directory.h"

namespace quorate::replica {
namespace {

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
absl::StatusOr<api::Identity> Examine(Disk& disk, const std::string& directory) {
  absl::StatusOr<api::Identity> identity = ReadIdentity(disk, directory);
  if (!absl::IsNotFound(identity.status())) return identity;
  QUORATE_RETURN_IF_ERROR(CheckDirectoryIsUnused(disk, directory));
  return api::Identity();
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataDir>> DataDir::Open(const Options& options,
                                                       Environment& environment) {
  Disk& disk = environment.disk;
  const std::string& path = options.data_dir;
  // Check before the lock file is created, to leave a wrong directory untouched, and again with the
  // lock.
  QUORATE_RETURN_IF_ERROR(Examine(disk, path).status());
  QUORATE_RETURN_IF_ERROR(disk.CreateDirectory(path));
  std::unique_ptr<DataDir> directory(new DataDir(options, environment));
  QUORATE_ASSIGN_OR_RETURN(directory->lock_, disk.Open(JoinPath(path, kLockFile)));
  if (absl::Status locked = directory->lock_->Lock(); !locked.ok()) {
    if (!absl::IsUnavailable(locked)) return locked;
    return absl::FailedPreconditionError(fmt::format(
        "{} is in use by another process; stop it, or give --data-dir another directory", path));
  }
  QUORATE_ASSIGN_OR_RETURN(api::Identity identity, Examine(disk, path));
  if (identity.incarnation() != 0) {
    // An earlier process may have been killed between renaming the file and syncing the directory.
    QUORATE_RETURN_IF_ERROR(disk.SyncDirectory(path));
    directory->identity_ = identity;
  } else {
    identity.set_format(kFormat);
    identity.set_incarnation(environment.random.Next());
    QUORATE_RETURN_IF_ERROR(directory->Save(identity));
  }
  directory->incarnation_ = Incarnation{identity.incarnation()};
  return directory;
}

absl::StatusOr<api::Identity> DataDir::PeekIdentity(Disk& disk, const std::string& path) {
  return ReadIdentity(disk, path);
}

wal::Wal::Options DataDir::WalOptionsAt(const std::string& path, Incarnation incarnation) {
  return {JoinPath(path, kWalFolder), Raw(incarnation)};
}

wal::Wal::Options DataDir::wal_options() const {
  wal::Wal::Options log = WalOptionsAt(options_.data_dir, incarnation_);
  log.segment_bytes = options_.log_segment_bytes;
  return log;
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
  QUORATE_RETURN_IF_ERROR(wal::Wal::Create(disk, wal_options(), first));
  return disk.SyncDirectory(options_.data_dir);
}

absl::Status DataDir::CommitIdentity(ClusterId cluster, MemberId self,
                                     const admin::v1::Origin* origin) {
  api::Identity identity = identity_;
  identity.set_cluster_id(Raw(cluster));
  identity.set_member_id(Raw(self));
  if (origin != nullptr) *identity.mutable_origin() = *origin;
  return Save(identity);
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
