// Where the lines of log.h go, and in what form.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"

namespace quorate {

enum class LogFormat {
  kConsole,
  // One JSON object per line, with "ts", "level", "msg" and each of the line's keys, all as
  // strings.
  kJson,
};

// Writes a line to an output, and returns whether the output took all of it.
using WriteLogLine = std::function<bool(std::string_view line)>;
using OpenLogOutput = std::function<absl::StatusOr<WriteLogLine>(const std::string& path)>;

// Opens a file for appending. A missing file is created with `mode`, and so are its folders.
absl::StatusOr<int> OpenLogFile(const std::string& path, mode_t mode);
// "stderr", "stdout" or a file, which `open_file` opens if it is set.
absl::StatusOr<WriteLogLine> OpenOutput(const std::string& output, mode_t mode,
                                        const OpenLogOutput& open_file);
// Blocks until the line is written or has failed.
bool WriteLine(int descriptor, std::string_view line);

// An output is "stderr", "stdout" or a file to append to. Call it while no other thread logs.
//
// Before this call, lines go straight to standard error, which suits a short-lived command. After
// it, logging never blocks on an output: see log_writer.h. At exit, the process waits up to two
// seconds for queued lines.
//
// If `open_file` is set, it opens the files, on the threads that write to them.
absl::Status SetLogOutput(LogFormat format, const std::vector<std::string>& outputs,
                          const OpenLogOutput& open_file = nullptr);

// For a process that is about to end: writes `text` to standard error, after what was logged. Once
// SetLogOutput has been called, it waits no longer than an exit does.
void WriteFatalMessage(std::string text);

}  // namespace quorate
