#pragma once

#include <absl/functional/function_ref.h>

#include "member/common/base/uncached_file.h"
#include "member/wal/wal.h"

namespace quorate::wal {

// Reads a log's segments from the disk, while another thread appends to it and trims it. Damage is
// DataLoss. It blocks, and holds one segment in memory.
//
// `await_append` must return once the Append that is under way, if any, has ended. That is how a
// frame that is being written is told from one that is damaged.
absl::Status Scrub(const Wal::Options& options, ReadThrottle throttle,
                   absl::FunctionRef<absl::Status()> await_append);

}  // namespace quorate::wal
