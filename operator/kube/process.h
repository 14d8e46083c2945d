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
#include "operator/kube/scratch.h"

namespace quorate::kube {

// Another program, found on PATH and run with no shell. It ends with this object, or with the
// thread that started it. Use it from one thread.
class Process {
 public:
  enum class Mode {
    // It has our terminal and our streams.
    kForeground,
    // Its output is kept, but it can ask the user, as a credential plugin may. It ignores Ctrl-C.
    kAttended,
    // Its output and its errors are kept, and it has no part in the terminal.
    kBackground,
  };

  // Changes to the environment. A variable with no value is removed.
  using Variables = std::map<std::string, std::optional<std::string>>;

  static absl::StatusOr<std::unique_ptr<Process>> Start(std::vector<std::string> command, Mode mode,
                                                        const Variables& variables = {});

  // Runs it in the background to its end, and returns its output.
  static absl::StatusOr<std::string> Run(std::vector<std::string> command,
                                         const std::stop_token& stop);

  ~Process();

  // Nothing while it runs. As in a shell, death by a signal is 128 and the signal's number.
  std::optional<int> ExitCode();

  absl::StatusOr<int> Wait(const std::stop_token& stop);

  // Waits for the first line of its output. Fails with its last words if it has ended, or with
  // DeadlineExceeded.
  absl::StatusOr<std::string> FirstLine(Instant deadline, const std::stop_token& stop);

 private:
  Process(std::string name, Mode mode) : name_(std::move(name)), mode_(mode) {}

  void PrepareChild(pid_t parent) const;
  absl::Status LastWords() const;

  const std::string name_;
  const Mode mode_;
  const MemoryFile output_;
  const MemoryFile errors_;
  pid_t pid_ = -1;
  std::optional<int> exit_code_;
};

}  // namespace quorate::kube
