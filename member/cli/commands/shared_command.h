// `quorate log`, `quorate undelete` and `quorate quota`, which the plugin has too.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/backup/archive/writing/settings.h"
#include "member/cli/commands/cluster_call.h"
#include "member/common/commands/command_line.h"

namespace quorate::cli {

struct SharedCommand {
  // If it is not empty, the command only prints this.
  std::string help;
  std::function<absl::Status(const commands::Context&)> run;
  // From --archive. This program reads it, with its own credentials.
  std::optional<archive::Settings> archive;
  bool json = false;
  ConnectionFlags connection;
};

// `arguments` begin with the command's name.
absl::StatusOr<SharedCommand> ReadSharedCommand(std::span<const std::string_view> arguments);

absl::Status RunSharedCommand(const SharedCommand& command);

}  // namespace quorate::cli
