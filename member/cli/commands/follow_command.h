#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/cli/commands/cluster_call.h"

namespace quorate::cli {

struct FollowCommand {
  // If it is not empty, the command only prints this.
  std::string help;
  bool promote = false;
  bool force = false;
  bool json = false;
  ConnectionFlags connection;
};

// `arguments` come after the word follow.
absl::StatusOr<FollowCommand> ReadFollowCommand(std::span<const std::string_view> arguments);

absl::Status RunFollowCommand(const FollowCommand& command);

}  // namespace quorate::cli
