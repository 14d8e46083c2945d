#pragma once

#include <absl/functional/function_ref.h>

#include "member/common/base/uncached_file.h"
#include "member/wal/wal.h"

namespace quorate::wal {

// Checks the WAL's segments on the disk, the kept ones too, while another thread appends and trims.
// Corruption is DataLoss. It blocks, and holds one segment in memory.
//
// `await_append` must return once the Append in progress, if any, has ended. That distinguishes a
// frame that is being written from a corrupted frame.
absl::Status Scrub(const Wal::Options& options, ReadThrottle throttle,
                   absl::FunctionRef<absl::Status()> await_append);

}  // namespace quorate::wal
