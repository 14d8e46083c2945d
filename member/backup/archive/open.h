#pragma once

#include <stop_token>
#include <string>

#include "member/backup/archive/archive.h"
#include "member/backup/bucket/open.h"

namespace quorate::archive {

// Reads the key, if `key_file` is not empty. It sends no request. `stop` cancels the bucket's
// calls.
absl::StatusOr<Archive> Open(bucket::Options storage, const std::string& key_file,
                             std::stop_token stop);

// Cancels the work once a stop is requested.
Progress ProgressUntil(std::stop_token stop);

}  // namespace quorate::archive
