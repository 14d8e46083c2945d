// Merges runs of small objects, so that a week of changes is only thousands of objects.
#pragma once

#include <string>

#include "member/backup/archive/layout.h"

namespace quorate::archive {

struct MergeResult {
  // Nothing is left to merge up to this index.
  uint64_t through = 0;
  // How many objects after `through` are waiting for their run to be complete. Unset if another run
  // may be ready now.
  std::optional<size_t> waiting;
  // Set if the objects belong to different histories, or are damaged. Each is an error message.
  std::string conflict;
  std::string damage;
  // Not OK if the small objects could not be deleted.
  absl::Status deletion;
};

// Merges the first complete run between the indexes `after` and `until`. It blocks.
absl::StatusOr<MergeResult> MergeNext(const Archive& archive, const std::string& timeline,
                                      uint64_t after, uint64_t until);

}  // namespace quorate::archive
