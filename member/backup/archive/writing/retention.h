// The leader's periodic pass over the archive: it deletes expired objects, lists the windows, and
// looks for forks. Its memory does not grow with the archive.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/archive.h"
#include "member/common/api/archive.pb.h"

namespace quorate::archive {

struct RetentionPass {
  // The windows of the leader's own timeline.
  std::vector<admin::v1::Window> windows;
  // The changes up to this index are merged, or too old to be worth merging.
  uint64_t merged_through = 0;
  // The size of the changes that follow the newest snapshot.
  uint64_t bytes_since_snapshot = 0;
  // Not OK if expired or replaced objects could not be deleted.
  absl::Status deletion;
  // As in admin.v1.BackupStatus.
  std::vector<admin::v1::Timeline> earlier;
  // A warning, if the family has a branch other than the leader's timeline.
  std::string fork;
};

// Deletes the objects that no point in the last `retention_ms` needs, only in the leader's own
// timeline, and then describes what is left. Blocks.
absl::StatusOr<RetentionPass> RunRetentionPass(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                               uint64_t now_ms, uint64_t retention_ms);

}  // namespace quorate::archive
