#pragma once

#include "member/backup/bucket/open.h"

namespace quorate::bucket {

// A bucket with one file for each object. The folder itself is never created, so that a share
// which is not mounted counts as an outage.
absl::StatusOr<std::unique_ptr<Bucket>> OpenFolder(const Options& options);

}  // namespace quorate::bucket
