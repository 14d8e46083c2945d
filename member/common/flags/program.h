// How a command starts and ends.
#pragma once

#include <string_view>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/flags/settings.h"

namespace quorate::flags {

// Sets signals and limits as a server needs them.
void PrepareProcess();

// Prints the cause, and returns `exit_code`.
int Fail(const absl::Status& status, int exit_code);

// Writes to standard output, and flushes it.
absl::Status Print(std::string_view text);

// Runs `command` if its flags were valid. The exit code is 2 if they were not, and 1 if it failed.
template <typename Command, typename Run>
int RunCommand(const absl::StatusOr<Command>& command, Run run) {
  if (!command.ok()) return Fail(command.status(), 2);
  PrepareProcess();
  absl::Status outcome = run(*command);
  // Output that could not be written is a failure too.
  outcome.Update(Print(""));
  return outcome.ok() ? 0 : Fail(outcome, 1);
}

void LogWarnings(const std::vector<Warning>& warnings);

}  // namespace quorate::flags
