#pragma once

#include "member/common/commands/context.h"
#include "member/common/commands/undelete_plan.h"

namespace quorate::commands {

struct UndeleteOptions {
  KeyChoice keys;
  // One of these two.
  std::optional<std::string> time;
  std::optional<int64_t> revision;
  bool dry_run = false;
  UndeleteRules rules;
};

// Puts the keys that existed at a point back. It deletes nothing. Each put is made only if its key
// is still as it was when the put was planned, so the command is safe to repeat, and beside
// writers.
absl::Status Undelete(const Context& context, const UndeleteOptions& options);

}  // namespace quorate::commands
