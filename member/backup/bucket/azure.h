#pragma once

#include "member/backup/bucket/open.h"

namespace quorate::bucket {

absl::StatusOr<std::unique_ptr<Bucket>> OpenAzure(Options options);

}  // namespace quorate::bucket
