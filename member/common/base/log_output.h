// Where the lines of log.h go, and in what form.
#pragma once

#include <string>
#include <vector>

#include "member/common/base/status.h"

namespace quorate {

enum class LogFormat {
  kConsole,
  // An object a line, with "ts", "level", "msg" and each of the line's keys, all as strings.
  kJson,
};

// An output is "stderr", "stdout" or a file to append to. Call it while no other thread logs.
//
// Until then, lines go straight to standard error, as suits a command. From then on, logging never
// waits for an output: see log_writer.h. An exit waits up to two seconds for what is queued.
absl::Status SetLogOutput(LogFormat format, const std::vector<std::string>& outputs);

// For a process that is about to end: writes `text` to standard error, after what was logged. Once
// SetLogOutput has been called, it waits no longer than an exit does.
void WriteLastWords(std::string text);

}  // namespace quorate
