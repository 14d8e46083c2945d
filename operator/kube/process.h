#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"
#include "operator/kube/temp_files.h"

namespace quorate::kube {

// A child process, found on PATH and run without a shell. It is killed when this object is
// destroyed, or when the thread that started it ends. Use it from one thread.
class Process {
 public:
  enum class Mode {
    // The child shares our terminal and our standard streams.
    kForeground,
    // The child's output is captured, but it can prompt the user, as a credential plugin may. It
    // ignores Ctrl-C.
    kInteractive,
    // The child's output and errors are captured, and it does not use the terminal.
    kBackground,
  };

  // Changes to the environment. A variable with no value is removed.
  using Variables = std::map<std::string, std::optional<std::string>>;

  static absl::StatusOr<std::unique_ptr<Process>> Start(std::vector<std::string> command, Mode mode,
                                                        const Variables& variables = {});

  // Runs the command in the background, waits for it to exit, and returns its output.
  static absl::StatusOr<std::string> Run(std::vector<std::string> command,
                                         const std::stop_token& stop);

  ~Process();

  // Empty while the child runs. As in a shell, death by a signal gives 128 plus the signal's
  // number.
  std::optional<int> ExitCode();

  absl::StatusOr<int> Wait(const std::stop_token& stop);

  // Waits for the first line of output, or fails with DeadlineExceeded. If the child has exited,
  // fails with its last line of stderr.
  absl::StatusOr<std::string> FirstLine(Instant deadline, const std::stop_token& stop);

 private:
  Process(std::string name, Mode mode) : name_(std::move(name)), mode_(mode) {}

  void PrepareChild(pid_t parent) const;
  absl::Status ExitError() const;

  const std::string name_;
  const Mode mode_;
  const MemoryFile output_;
  const MemoryFile errors_;
  pid_t pid_ = -1;
  std::optional<int> exit_code_;
};

}  // namespace quorate::kube
