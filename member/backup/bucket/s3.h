#pragma once

#include "member/backup/bucket/open.h"

namespace quorate::bucket {

absl::StatusOr<std::unique_ptr<Bucket>> OpenS3(Options options);

}  // namespace quorate::bucket
