// Where the lines of log.h go, and in what form.
#pragma once

#include <string>
#include <vector>

#include "member/base/status.h"

namespace quorate {

enum class LogFormat {
  kConsole,
  // An object a line, with "ts", "level", "msg" and each of the line's keys, all as strings.
  kJson,
};

// An output is "stderr", "stdout" or a file to append to. Call it while no other thread logs.
absl::Status SetLogOutput(LogFormat format, const std::vector<std::string>& outputs);

}  // namespace quorate
