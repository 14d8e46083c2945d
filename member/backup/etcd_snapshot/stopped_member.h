#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "member/common/api/storage.pb.h"
#include "member/store/store.h"
#include "member/wal/wal.h"

namespace quorate::etcd_snapshot {

// The data in a stopped member's directory, even if the member was removed or fenced. Nothing in
// the directory is written, and no member can start on it while this object exists.
//
// The entire log is applied, in memory: its tail may hold acknowledged writes, even though this
// member never learned that they committed. So this needs as much memory as starting the member
// does: the index of the keys, and the log.
class StoppedMember {
 public:
  // Refuses a directory that is in use, blank or not a data directory. A damaged state is DataLoss.
  // A damaged log is not a failure: see log_damage. An error from `interruption` cancels the work.
  // If `wal_dir` is empty, the log is read from where the member last had it.
  static absl::StatusOr<std::unique_ptr<StoppedMember>> Open(
      const std::string& directory, const std::string& wal_dir,
      const std::function<absl::Status()>& interruption);
  StoppedMember(const StoppedMember&) = delete;
  StoppedMember& operator=(const StoppedMember&) = delete;
  ~StoppedMember();

  // Empty if the identity file is damaged.
  const api::Identity& identity() const { return identity_; }
  const store::Store& store() const { return *store_; }
  // Why the store may lack entries that the log once held. Empty if the log is intact.
  const std::string& log_damage() const { return log_damage_; }
  // The applied entries that the member did not know to be committed.
  uint64_t unconfirmed_entries() const { return unconfirmed_entries_; }

 private:
  explicit StoppedMember(std::string directory) : directory_(std::move(directory)) {}

  absl::Status Lock(const std::string& directory);
  absl::Status ReadIdentity();
  absl::Status ReadLog(wal::WalContents& contents);
  absl::Status ApplyLog(wal::WalContents contents,
                        const std::function<absl::Status()>& interruption);
  void NoteLogDamage(std::string_view damage);

  const std::string directory_;
  std::string wal_dir_;
  std::vector<int> locks_;
  api::Identity identity_;
  std::unique_ptr<engine::Engine> engine_;
  std::unique_ptr<store::Store> store_;
  std::string log_damage_;
  uint64_t unconfirmed_entries_ = 0;
};

}  // namespace quorate::etcd_snapshot
