#include "operator/plugin/terminal.h"

#include <absl/strings/ascii.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <system_error>

#include "operator/plugin/text.h"

namespace quorate::plugin {
namespace {

constexpr char kHomeAndClear[] = "\x1b[H\x1b[J";
constexpr int kStopPollMs = 50;

absl::Status WriteOut(const std::string& bytes) {
  if (std::fputs(bytes.c_str(), stdout) != EOF && std::fflush(stdout) == 0) return absl::OkStatus();
  if (errno == EPIPE) return absl::CancelledError("");
  return absl::UnavailableError("cannot write the output: " +
                                std::generic_category().message(errno));
}

}  // namespace

absl::Status Print(const std::string& text) { return WriteOut(Printable(text)); }

void PrintToStderr(const std::string& text) { std::fputs(Printable(text).c_str(), stderr); }

bool OutputIsTerminal() { return isatty(STDOUT_FILENO) == 1; }

absl::Status Redraw(const std::string& text) { return WriteOut(kHomeAndClear + Printable(text)); }

absl::Status Confirm(const std::string& cluster, const std::stop_token& stop) {
  if (isatty(STDIN_FILENO) != 1) {
    return absl::FailedPreconditionError(
        "there is no terminal to ask on, so nothing was changed; add --yes to confirm");
  }
  PrintToStderr(fmt::format("To confirm, type the cluster's name, {}: ", cluster));
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  while (poll(&input, 1, kStopPollMs) <= 0) {
    if (!stop.stop_requested()) continue;
    PrintToStderr("\nNothing was changed.\n");
    return absl::CancelledError("");
  }
  std::string answer;
  std::getline(std::cin, answer);
  if (absl::StripAsciiWhitespace(answer) == cluster) return absl::OkStatus();
  return absl::AbortedError("that is not the cluster's name, so nothing was changed");
}

}  // namespace quorate::plugin
