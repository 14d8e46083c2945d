#include "member/backup/etcd_snapshot/stopped_member.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "member/engine/overlay_engine.h"
#include "member/engine/rocks_reader.h"
#include "member/replica/data_dir.h"
#include "member/replica/log_recovery.h"
#include "member/replica/wal_dir.h"

namespace quorate::etcd_snapshot {

absl::StatusOr<std::unique_ptr<StoppedMember>> StoppedMember::Open(
    const std::string& directory, const std::string& wal_dir,
    const std::function<absl::Status()>& interruption) {
  std::unique_ptr<StoppedMember> member(new StoppedMember(directory));
  QUORATE_RETURN_IF_ERROR(member->Lock(directory));
  QUORATE_RETURN_IF_ERROR(member->ReadIdentity());
  member->wal_dir_ = wal_dir.empty() ? member->identity_.wal_dir() : wal_dir;
  if (!member->wal_dir_.empty()) QUORATE_RETURN_IF_ERROR(member->Lock(member->wal_dir_));
  wal::WalContents contents;
  QUORATE_RETURN_IF_ERROR(member->ReadLog(contents));
  QUORATE_ASSIGN_OR_RETURN(auto state,
                           engine::ReadRocksDatabase(JoinPath(directory, replica::kStateFolder)));
  member->engine_ = engine::MakeOverlayEngine(std::move(state));
  QUORATE_ASSIGN_OR_RETURN(member->store_, store::Store::Open(*member->engine_, store::kFormat,
                                                              store::Store::Reading::kEverything));
  QUORATE_RETURN_IF_ERROR(member->ApplyLog(std::move(contents), interruption));
  QUORATE_RETURN_IF_ERROR(member->store_->following().CheckComplete());
  if (member->store_->applied().index() != 0) return member;
  if (!member->log_damage_.empty()) {
    return absl::DataLossError("all its data was in its log, and " + member->log_damage_);
  }
  return absl::FailedPreconditionError("the member was told to join, but has received no data");
}

StoppedMember::~StoppedMember() {
  for (const int lock : locks_) close(lock);
}

// A shared lock needs no write permission. If the file is missing, as in a copy, no member is
// running.
absl::Status StoppedMember::Lock(const std::string& directory) {
  const std::string path = JoinPath(directory, "lock");
  const int lock = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (lock < 0) {
    return errno == ENOENT ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot open " + path);
  }
  locks_.push_back(lock);
  if (flock(lock, LOCK_SH | LOCK_NB) == 0) return absl::OkStatus();
  if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "cannot lock " + path);
  return absl::FailedPreconditionError(fmt::format(
      "a member is running on {}; stop the member or, if it serves, use `etcdctl snapshot save`",
      directory == directory_ ? "it" : directory));
}

absl::Status StoppedMember::ReadIdentity() {
  QUORATE_ASSIGN_OR_RETURN(const auto names, SystemDisk().List(directory_));
  const bool has_state = std::ranges::count(names, replica::kStateFolder) > 0;
  const absl::StatusOr<api::Identity> identity =
      replica::DataDir::PeekIdentity(SystemDisk(), directory_);
  const bool missing = absl::IsNotFound(identity.status());
  if (missing && !has_state) {
    return absl::FailedPreconditionError(
        "it is blank, or is not a Quorate data directory; give the member's own --data-dir");
  }
  if (missing || absl::IsDataLoss(identity.status())) {
    NoteLogDamage(fmt::format("the log cannot be checked without the identity ({})",
                              Message(identity.status())));
    return absl::OkStatus();
  }
  QUORATE_ASSIGN_OR_RETURN(identity_, identity);
  if (identity_.cluster_id() != 0) return absl::OkStatus();
  return absl::FailedPreconditionError("it is blank: its member never joined a cluster");
}

absl::Status StoppedMember::ReadLog(wal::WalContents& contents) {
  if (!log_damage_.empty()) return absl::OkStatus();
  // An older copy is still read, because it may hold entries that the state lacks.
  NoteLogDamage(Message(replica::CheckWalDirIsOwn(SystemDisk(), directory_, wal_dir_, identity_)));
  const wal::Wal::Options log{replica::WalPath(directory_, wal_dir_), identity_.incarnation()};
  absl::Status read = wal::Wal::Read(SystemDisk(), log, contents);
  // An unreadable sector gives Unavailable.
  if (!absl::IsDataLoss(read) && !absl::IsUnavailable(read)) return read;
  NoteLogDamage(Message(read));
  return absl::OkStatus();
}

absl::Status StoppedMember::ApplyLog(wal::WalContents contents,
                                     const std::function<absl::Status()>& interruption) {
  if (identity_.wal_dir().empty() && !wal_dir_.empty()) {
    NoteLogDamage(
        Message(replica::CheckMovedLogIsCurrent(wal_dir_, contents.reach, store_->applied())));
  }
  const uint64_t committed = std::max(contents.state.commit(), store_->applied().index());
  const absl::StatusOr<raft::Log> log = replica::RecoverLog(std::move(contents), *store_);
  if (!log.ok()) {
    NoteLogDamage(Message(log.status()));
    return absl::OkStatus();
  }
  if (const auto& doubt = log->doubt()) {
    NoteLogDamage(fmt::format("the log ends at index {}, and has lost its tail up to {}",
                              Raw(log->last().index), Raw(doubt->reach.index)));
  }
  while (LogIndex{store_->applied().index()} < log->last().index) {
    QUORATE_RETURN_IF_ERROR(interruption());
    const api::Entry& entry = log->At(LogIndex{store_->applied().index() + 1});
    QUORATE_RETURN_IF_ERROR(
        store_->Apply(entry, [](const api::Command&) { return false; }).status());
    QUORATE_RETURN_IF_ERROR(store_->Commit());
    if (entry.index() > committed) ++unconfirmed_entries_;
  }
  return absl::OkStatus();
}

// The first damage is the cause of any that follows.
void StoppedMember::NoteLogDamage(std::string_view damage) {
  if (log_damage_.empty()) log_damage_ = damage;
}

}  // namespace quorate::etcd_snapshot
