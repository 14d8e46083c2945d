#pragma once

#include <memory>
#include <string>

#include "member/common/api/storage.pb.h"
#include "member/replica/environment.h"
#include "member/replica/options.h"
#include "member/replica/wal_stamps.h"
#include "member/wal/wal.h"

namespace quorate::replica {

inline constexpr char kIdentityFile[] = "identity";
inline constexpr char kStateFolder[] = "state";
inline constexpr char kWalFolder[] = "wal";

// A member's data directory, locked against other processes for as long as this object lives. A
// "blank" directory has an incarnation, but belongs to no cluster yet.
//
//   identity   the cluster, member and incarnation, and the format version
//   wal/       the Raft log
//   state/     the engine
//   scratch    downloads, during a restore or while a standby reads its source
//   verifying-INCARNATION/  a restore of the backup, while it is being tested
//   reserve    space for when the disk is full (base/reserve.h)
//   wal-stamp  tells the log from a copy of it (wal_stamps.h)
//   lock
//
// With Options::wal_dir, the log is there instead, with a lock and a reserve of its own.
class DataDir {
 public:
  // Format 2 is format 1 with the log elsewhere. A directory that holds its log stays in format 1,
  // so that earlier versions can open it.
  static constexpr uint32_t kFormat = 2;

  // Opens the directory. An empty or missing directory becomes a blank one. Damage is DataLoss. Any
  // other error means that this is the wrong directory, which is left untouched.
  static absl::StatusOr<std::unique_ptr<DataDir>> Open(const Options& options,
                                                       Environment& environment);
  DataDir(const DataDir&) = delete;
  DataDir& operator=(const DataDir&) = delete;
  ~DataDir();

  // Reads the identity of the directory at `path`, and changes nothing. A missing one is NotFound.
  static absl::StatusOr<api::Identity> PeekIdentity(Disk& disk, const std::string& path);

  const api::Identity& identity() const { return identity_; }
  bool blank() const { return identity_.cluster_id() == 0; }
  wal::Wal::Options wal_options() const;
  // Null while the directory is blank, or if it holds its log.
  WalStamps* wal_stamps() const { return wal_stamps_.get(); }
  std::string state_path() const;
  std::string scratch_path() const;

  // Writes the first log entries to a blank directory, and the state that `fill` writes to the new
  // engine. `fill` may still change the log. The directory stays blank until CommitIdentity, and a
  // failure leaves nothing behind. Any one thread may call it.
  using Fill = std::function<absl::Status(engine::Engine&, api::LogWrite&)>;
  absl::Status Prepare(api::LogWrite first, const Fill& fill = nullptr) const;
  // Writes the ids to the identity file. This completes a bootstrap, a join or a restore.
  absl::Status CommitIdentity(ClusterId cluster, MemberId self,
                              const admin::v1::Origin* origin = nullptr);

  // Records permanently that the cluster has rejected this member, or that the member was fenced.
  absl::Status MarkRemoved(const std::string& reason, bool fenced = false);

  // Records that the member's log has forked from the cluster's. An empty reason clears the record.
  absl::Status SetDiverged(const std::string& reason);

  // Returns DataLoss if the directory at `path` was deleted or replaced. A process can keep writing
  // to deleted files, and would acknowledge entries that no disk holds. Any thread may call it.
  static absl::Status CheckPresent(Disk& disk, const std::string& path, Incarnation incarnation);

 private:
  DataDir(const Options& options, Environment& environment)
      : options_(options), environment_(environment) {}

  absl::Status CheckWalDir(const api::Identity& identity) const;
  absl::Status LockWalDir(const api::Identity& identity);
  absl::Status FollowLog();
  absl::Status CheckLog(bool moved) const;
  absl::Status DescribeLogPlace(api::Identity& identity) const;
  absl::StatusOr<std::unique_ptr<WalStamps>> OpenStamps(const WalStamp& stamp) const;
  absl::Status Build(api::LogWrite& first, const Fill& fill) const;
  absl::Status Save(const api::Identity& identity);

  const Options& options_;
  Environment& environment_;
  std::unique_ptr<File> lock_;
  std::unique_ptr<File> wal_dir_lock_;
  std::unique_ptr<WalStamps> wal_stamps_;
  api::Identity identity_;
  // A copy, because Prepare reads it on another thread while `identity_` may change.
  Incarnation incarnation_{};
};

}  // namespace quorate::replica
