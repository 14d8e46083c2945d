// The sizes of a member's buffers and caches. docs/limits.md has them as a table.
#pragma once

#include "member/cli/config/config.h"

namespace quorate::cli {

inline constexpr uint64_t kMinMemberMemory = 128 << 20;

// Shrinks the sizes in `config` to fit its `memory`, and makes only the record cache larger. If
// `buffers_given`,
// --max-buffer-bytes stays as it is.
void FitToMemory(bool buffers_given, Config& config);

}  // namespace quorate::cli
