// What `quorate backup` and `quorate snapshot` have in common.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "member/cli/config/settings.h"
#include "member/common/base/status.h"

namespace CLI {
class App;
}

namespace quorate::cli {

// Returns the help text if it was requested, and otherwise an empty string. An error refers the
// user to `see`.
absl::StatusOr<std::string> ParseArguments(CLI::App& app,
                                           std::span<const std::string_view> arguments,
                                           std::string_view see);

// Adds the member's flag `name` to `command`, without the prefix `omitted`. The flag's value goes
// into `settings`, for Configure.
void AddMemberFlag(CLI::App& command, const std::string& name, Settings& settings,
                   std::string_view omitted = "");

// The flags that say how to reach an archive, and its URL, which the user has written as `source`.
// Configure turns them into Config::backup.
void AddArchiveFlags(CLI::App& command, Settings& settings);
absl::Status SetArchiveUrl(const std::string& url, const std::string& source, Settings& settings);

// The flags that say which member a restored data directory is for.
void AddNewClusterFlags(CLI::App& command, Settings& settings);

// After this call, SIGINT and SIGTERM only make Interruption fail, so that the work can stop
// cleanly.
void CatchInterrupts();
absl::Status Interruption();

// Returns a progress callback. If the work is large or slow, the callback shows the progress on
// standard error. The callback returns Interruption().
std::function<absl::Status(uint64_t done, uint64_t total)> ProgressMeter(std::string activity);

}  // namespace quorate::cli
