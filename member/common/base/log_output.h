// Where the lines of log.h go, and in what form.
#pragma once

#include <string>
#include <vector>

#include "member/common/base/status.h"

namespace quorate {

enum class LogFormat {
  kConsole,
  // One JSON object per line, with "ts", "level", "msg" and each of the line's keys, all as
  // strings.
  kJson,
};

// An output is "stderr", "stdout" or a file to append to. Call it while no other thread logs.
//
// Before this call, lines go straight to standard error, which suits a short-lived command. After
// it, logging never blocks on an output: see log_writer.h. At exit, the process waits up to two
// seconds for queued lines.
absl::Status SetLogOutput(LogFormat format, const std::vector<std::string>& outputs);

// For a process that is about to end: writes `text` to standard error, after what was logged. Once
// SetLogOutput has been called, it waits no longer than an exit does.
void WriteFatalMessage(std::string text);

}  // namespace quorate
