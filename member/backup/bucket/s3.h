#pragma once

#include "member/backup/bucket/open.h"

namespace quorate::bucket {

absl::StatusOr<std::unique_ptr<Bucket>> OpenS3(Options options);
absl::StatusOr<std::unique_ptr<Bucket>> OpenGcs(Options options);

}  // namespace quorate::bucket
