#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <variant>

#include "member/common/base/status.h"

namespace quorate::plugin {

// Returns the exit code.
using Invocation = std::function<absl::StatusOr<int>(const std::stop_token&)>;

// Prints help or a usage error itself, and then returns the exit code. `words` come after the
// program's name.
std::variant<int, Invocation> ParseCommandLine(std::span<const std::string> words);

// Prints what the last word may become, in the form that kubectl expects of a plugin.
Invocation Completion(std::span<const std::string> words);

}  // namespace quorate::plugin
