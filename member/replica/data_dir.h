#pragma once

#include <memory>
#include <string>

#include "member/common/api/storage.pb.h"
#include "member/replica/environment.h"
#include "member/replica/options.h"
#include "member/wal/wal.h"

namespace quorate::replica {

inline constexpr char kIdentityFile[] = "identity";
inline constexpr char kStateFolder[] = "state";
inline constexpr char kWalFolder[] = "wal";

// A member's data directory, locked against other processes for as long as this object lives.
//
//   identity   whose directory it is, and its format version
//   wal/       the Raft log
//   state/     the engine
//   scratch    a download, while a blank directory is filled
//   reserve    space for when the disk is full (base/reserve.h)
//   lock
class DataDir {
 public:
  static constexpr uint32_t kFormat = 1;

  // Opens the directory, or makes it a blank one if it is empty or missing. Damage is DataLoss.
  // Any other failure says that the directory is the wrong one, and leaves it untouched.
  static absl::StatusOr<std::unique_ptr<DataDir>> Open(const Options& options,
                                                       Environment& environment);

  // Reads the identity of the directory at `path`, and changes nothing. A missing one is NotFound.
  static absl::StatusOr<api::Identity> PeekIdentity(Disk& disk, const std::string& path);

  // For reading the log of the directory at `path`.
  static wal::Wal::Options WalOptionsAt(const std::string& path, Incarnation incarnation);

  const api::Identity& identity() const { return identity_; }
  bool blank() const { return identity_.cluster_id() == 0; }
  wal::Wal::Options wal_options() const;
  std::string state_path() const;
  std::string scratch_path() const;

  // Gives a blank directory the start of its log, and whatever state `fill` writes to the new
  // engine. `fill` may still change the log. The directory stays blank, and a failure leaves
  // nothing behind. Any one thread may call it.
  using Fill = std::function<absl::Status(engine::Engine&, api::LogWrite&)>;
  absl::Status Prepare(api::LogWrite first, const Fill& fill = nullptr) const;
  // Makes what was prepared count.
  absl::Status CommitIdentity(ClusterId cluster, MemberId self,
                              const admin::v1::Origin* origin = nullptr);

  // Records for good that the cluster has turned this member away, or that it was fenced.
  absl::Status MarkRemoved(const std::string& reason, bool fenced = false);

  // Records that its log has forked from the cluster's. An empty reason takes that back.
  absl::Status SetDiverged(const std::string& reason);

  // Returns DataLoss if the directory at `path` is gone or is another one. A process can go on
  // writing to deleted files, and would acknowledge what no disk holds. Any thread may call it.
  static absl::Status CheckPresent(Disk& disk, const std::string& path, Incarnation incarnation);

 private:
  DataDir(const Options& options, Environment& environment)
      : options_(options), environment_(environment) {}

  absl::Status Build(api::LogWrite& first, const Fill& fill) const;
  absl::Status Save(const api::Identity& identity);

  const Options& options_;
  Environment& environment_;
  std::unique_ptr<File> lock_;
  api::Identity identity_;
  // Apart, because Prepare reads it while the identity may change.
  Incarnation incarnation_{};
};

}  // namespace quorate::replica
