// A writer's look at the whole archive, in memory that does not grow with it.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/archive.h"
#include "member/common/api/archive.pb.h"

namespace quorate::archive {

struct Review {
  // Of the writer's own timeline.
  std::vector<admin::v1::Window> windows;
  // Its changes up to this index are merged, or too old to be worth it.
  uint64_t merged_through = 0;
  // Why what it no longer needs could not be deleted.
  absl::Status deletion;
  // As in admin.v1.BackupStatus.
  std::vector<admin::v1::Timeline> earlier;
  // A warning, if the writer has relatives that it has not succeeded.
  std::string fork;
};

// First deletes, in the writer's own timeline only, what no point of the last `retention_ms`
// needs. It blocks.
absl::StatusOr<Review> TakeReview(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                  uint64_t now_ms, uint64_t retention_ms);

}  // namespace quorate::archive
