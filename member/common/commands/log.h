#pragma once

#include "member/common/commands/context.h"

namespace quorate::commands {

struct LogOptions {
  KeyChoice keys;
  // Zero: all.
  uint64_t limit = 20;
};

// Shows the changes, the newest first. It reads the archive only if the store has too few.
absl::Status ShowLog(const Context& context, const LogOptions& options);

}  // namespace quorate::commands
