#pragma once

#include <stop_token>
#include <string>

#include "member/common/base/status.h"

namespace quorate::plugin {

// Writes to standard output, and flushes. Returns Cancelled if the pipe is closed.
absl::Status Print(const std::string& text);

// To standard error: progress, warnings and questions.
void PrintToStderr(const std::string& text);

bool OutputIsTerminal();

// Replaces what the terminal shows.
absl::Status Redraw(const std::string& text);

// OK only if a person at a terminal types the cluster's name.
absl::Status Confirm(const std::string& cluster, const std::stop_token& stop);

}  // namespace quorate::plugin
