// Replaces runs of small objects with one each, so that a week of changes is thousands of objects.
#pragma once

#include <string>

#include "member/backup/archive/layout.h"

namespace quorate::archive {

struct Merge {
  // Nothing is left to merge up to this index.
  uint64_t through = 0;
  // How many objects after it wait for more to follow. Unset if there may be more to do at once.
  std::optional<size_t> waiting;
  // What is wrong with the objects, if they are not one history or are damaged.
  std::string intrusion;
  std::string damage;
  // Why the small objects are still there.
  absl::Status deletion;
};

// Merges the first complete run between the indexes `after` and `until`. It blocks.
absl::StatusOr<Merge> MergeNext(const Archive& archive, const std::string& timeline, uint64_t after,
                                uint64_t until);

}  // namespace quorate::archive
