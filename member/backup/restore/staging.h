#pragma once

#include <memory>
#include <string>

#include "member/common/base/disk.h"

namespace quorate::restore {

// A place to build a data directory, so that no member ever starts on half of one.
//
// For a target that does not exist, that is TARGET.unfinished-restore, and one rename publishes it.
// An existing target may be a mount point, so there it is TARGET/unfinished-restore; members refuse
// the target until its identity has moved up, which it does last. What a killed process leaves
// behind, the next one clears.
class Staging {
 public:
  // Fails, with nothing touched, if `target` holds anything or another process is building it.
  static absl::StatusOr<std::unique_ptr<Staging>> Open(Disk& disk, const std::string& target);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  // Removes all that was not published.
  ~Staging();

  // Where to build. It does not exist yet.
  std::string path() const { return root_ + "/data"; }
  // Durably makes what was built the target.
  absl::Status Publish();

 private:
  Staging(Disk& disk, std::string target, bool inside);

  absl::Status CheckFree() const;
  bool MoveWasCutShort() const;
  absl::Status Clear();

  Disk& disk_;
  const std::string target_;
  const bool inside_;
  const std::string root_;
  std::unique_ptr<File> lock_;
};

}  // namespace quorate::restore
