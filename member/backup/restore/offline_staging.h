#pragma once

#include <memory>
#include <string>

#include "member/common/base/disk.h"

namespace quorate::restore {

// A temporary place to build a data directory in, so that no member ever starts on an incomplete
// data directory.
//
// If the target does not exist, the place is TARGET.unfinished-restore, and one rename publishes
// it. An existing target may be a mount point, so then the place is TARGET/unfinished-restore.
// Members refuse the target until the identity file is in it, and that file is moved last. The next
// restore removes what a killed process left behind.
class Staging {
 public:
  // Fails, with nothing touched, if `target` holds anything or another process is building it.
  // `wal_dir` is empty, or is where the log will be written. It must hold no log, and may lie in
  // `target`.
  static absl::StatusOr<std::unique_ptr<Staging>> Open(Disk& disk, const std::string& target,
                                                       const std::string& wal_dir);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  // Removes everything that was not published.
  ~Staging();

  // The directory to build. It does not exist yet.
  std::string path() const { return root_ + "/data"; }
  // Durably moves what was built to the target.
  absl::Status Publish();

 private:
  Staging(Disk& disk, std::string target, bool inside, std::string wal_entry);

  absl::Status CheckTargetIsEmpty() const;
  bool MoveWasInterrupted() const;
  absl::Status Clear();

  Disk& disk_;
  const std::string target_;
  const bool inside_;
  // The name in the target below which the WAL directory lies, if it does.
  const std::string wal_entry_;
  const std::string root_;
  std::unique_ptr<File> lock_;
};

}  // namespace quorate::restore
