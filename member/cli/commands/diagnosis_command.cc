#include "member/cli/commands/diagnosis_command.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <thread>

#include "member/cli/commands/subcommand.h"
#include "member/cli/commands/top_survey.h"
#include "member/common/client/diagnosis_methods.h"
#include "member/common/flags/program.h"
#include "member/common/reports/diagnosis_flags.h"
#include "member/common/reports/usage.h"

namespace quorate::cli {
namespace {

absl::Status ShowTop(const DiagnosisCommand& command, const ClusterClient& cluster) {
  TopSurvey survey(cluster, command.top.Request());
  const bool redraws = command.top.watch && !command.json && isatty(STDOUT_FILENO) == 1;
  for (;; std::this_thread::sleep_for(reports::kTopInterval)) {
    const absl::StatusOr<reports::TopResponses> responses = survey.Ask();
    if (command.top.watch && IsOutage(responses.status())) {
      std::fputs(fmt::format("will try again: {}\n", Message(responses.status())).c_str(), stderr);
      continue;
    }
    QUORATE_RETURN_IF_ERROR(responses.status());
    const std::string text = command.json ? reports::TopAsJson(*responses, command.top)
                                          : reports::TopAsText(*responses, command.top);
    QUORATE_RETURN_IF_ERROR(flags::Print((redraws ? "\x1b[H\x1b[J" : "") + text));
    if (!command.top.watch) return absl::OkStatus();
  }
}

absl::Status ShowUsage(const DiagnosisCommand& command, ClusterClient cluster) {
  // A quick call finds a member that responds, so that a dead one does not get the long deadline.
  admin::v1::TopResponse ignored;
  QUORATE_RETURN_IF_ERROR(cluster.Call(client::kTop.path, admin::v1::TopRequest(), ignored));
  cluster.set_timeout(client::kUsageDeadline);
  admin::v1::UsageResponse usage;
  QUORATE_RETURN_IF_ERROR(cluster.Call(client::kUsage.path, command.usage, usage));
  return flags::Print(command.json ? reports::UsageAsJson(usage) : reports::UsageAsText(usage));
}

}  // namespace

absl::StatusOr<DiagnosisCommand> ReadDiagnosisCommand(std::span<const std::string_view> arguments) {
  DiagnosisCommand command{.is_top = arguments.front() == "top"};
  const std::string name = fmt::format("quorate {}", arguments.front());
  CLI::App app(fmt::format("{}. Only root may ask.",
                           command.is_top ? reports::kTopHelp : reports::kUsageHelp),
               name);
  app.option_defaults()->take_last();
  command.is_top ? reports::AddTopFlags(app, command.top)
                 : reports::AddUsageFlags(app, command.usage);
  AddConnectionFlags(app, command.connection);
  AddFormatFlag(app, command.json);
  QUORATE_ASSIGN_OR_RETURN(
      command.help, ParseArguments(app, arguments.subspan(1), fmt::format("`{} --help`", name)));
  return command;
}

absl::Status RunDiagnosisCommand(const DiagnosisCommand& command) {
  if (!command.help.empty()) {
    fmt::print("{}", command.help);
    return absl::OkStatus();
  }
  QUORATE_ASSIGN_OR_RETURN(ClusterClient cluster, ClusterClient::For(command.connection));
  absl::Status shown =
      command.is_top ? ShowTop(command, cluster) : ShowUsage(command, std::move(cluster));
  return absl::IsUnimplemented(shown) ? NotMembers() : shown;
}

}  // namespace quorate::cli
