// What the commands beside the member itself have in common.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "member/cli/settings.h"
#include "member/common/base/status.h"

namespace CLI {
class App;
}

namespace quorate::cli {

// Gives the help if that was asked for, and otherwise no text. An error points to `see`.
absl::StatusOr<std::string> ParseArguments(CLI::App& app,
                                           std::span<const std::string_view> arguments,
                                           std::string_view see);

// Gives `command` the member's flag `name`, spelled without its first part `omitted`. Its value
// goes into `settings`, for Configure.
void AddMemberFlag(CLI::App& command, const std::string& name, Settings& settings,
                   std::string_view omitted = "");

// The flags that say which member a restored data directory is for.
void AddNewClusterFlags(CLI::App& command, Settings& settings);

// From now on, SIGINT and SIGTERM only make Interruption fail, so that work can end in good order.
void CatchInterrupts();
absl::Status Interruption();

// Is told how many bytes of how many are done. If the work is large or slow, it shows that on
// standard error. It returns Interruption().
std::function<absl::Status(uint64_t done, uint64_t total)> Meter(std::string activity);

}  // namespace quorate::cli
