#include "operator/plugin/progress.h"

#include "operator/plugin/history.h"
#include "operator/plugin/terminal.h"

namespace quorate::plugin {
namespace {

// A running operator writes a status well within this time.
constexpr Duration kOperatorSilenceLimit = std::chrono::seconds(10);

}  // namespace

absl::Status Warn(const Session& session, const Options& options, const std::string& warning) {
  PrintToStderr(fmt::format("This changes {}.\n{}\n", session.Title(), warning));
  return options.yes ? absl::OkStatus() : Confirm(session.cluster.name, session.stop);
}

void ProgressPrinter::Steps(const Json& steps) {
  for (const Json& step : steps) PrintOnce(StepText(step));
}

void ProgressPrinter::Waiting(const std::string& message) {
  if (!message.empty() && !printed_.contains(message)) PrintOnce("... " + message);
}

void ProgressPrinter::AwaitingOperator() {
  if (elapsed() > kOperatorSilenceLimit)
    Waiting("the operator has not answered; check that it is running");
}

void ProgressPrinter::PrintOnce(const std::string& line) {
  if (!printed_.insert(line).second) return;
  PrintToStderr(fmt::format("{:>5}s  {}\n", Milliseconds(elapsed()) / 1000, line));
}

}  // namespace quorate::plugin
