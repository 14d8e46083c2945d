#include "member/cli/commands/follow_command.h"

#include <CLI/CLI.hpp>
#include <thread>

#include "member/cli/commands/subcommand.h"
#include "member/common/base/random.h"
#include "member/common/reports/follow.h"
#include "member/common/reports/text.h"
#include "member/follow/paths.h"

namespace quorate::cli {
namespace {

using admin::v1::FollowState;
using admin::v1::FollowStatus;
using admin::v1::Promotion;

constexpr Duration kPromotionPoll = std::chrono::milliseconds(50);
// For an election, or for a source to come back so that its fence can be lifted.
constexpr Duration kLongestOutage = std::chrono::seconds(30);

absl::Status ReadFollowStatus(ClusterClient& cluster, FollowStatus& status) {
  absl::Status called = cluster.Call(follow::kStatusPath, admin::v1::FollowStatusRequest(), status);
  if (!absl::IsUnimplemented(called)) return called;
  return absl::InvalidArgumentError(
      "--endpoints must name members of the Quorate standby, and not its source or a proxy");
}

absl::Status UntilAnswered(absl::FunctionRef<absl::Status()> call) {
  for (const Instant end = Instant::clock::now() + kLongestOutage;;
       std::this_thread::sleep_for(kPromotionPoll)) {
    absl::Status status = call();
    if (!IsOutage(status)) return status;
    if (Instant::clock::now() < end) continue;
    return absl::UnavailableError(
        fmt::format("the outcome of the promotion is unknown, so see `quorate follow status`: {}",
                    Message(status)));
  }
}

absl::Status Promote(ClusterClient& cluster, bool force, FollowStatus& status) {
  const auto promotion = [&]() -> const Promotion& { return status.state().promotion(); };
  if (status.state().phase() == FollowState::PRIMARY && promotion().state() == Promotion::DONE)
    return absl::OkStatus();
  if (status.awaits_copy())
    return absl::FailedPreconditionError("this standby has not begun to copy its source");
  admin::v1::PromoteRequest request;
  // An earlier run of this command may have been interrupted.
  const bool under_way =
      promotion().state() == Promotion::REQUESTED && promotion().force() == force;
  request.set_id(under_way ? promotion().id() : SystemRandom().Next());
  request.set_force(force);
  request.set_generation(status.state().generation());
  QUORATE_RETURN_IF_ERROR(
      UntilAnswered([&] { return cluster.Call(follow::kPromotePath, request, status); }));
  std::optional<Instant> aborted_at;
  while (promotion().id() == request.id()) {
    if (promotion().state() == Promotion::DONE) return absl::OkStatus();
    if (promotion().state() == Promotion::REFUSED) {
      if (!aborted_at) aborted_at = Instant::clock::now();
      const bool fenced = status.state().phase() == FollowState::ABORTING;
      if (!fenced || Instant::clock::now() > *aborted_at + kLongestOutage) {
        return absl::FailedPreconditionError(fmt::format(
            "not promoted: {}{}", reports::Printable(promotion().refusal()),
            fenced ? "; the source stays fenced until the standby reaches it again" : ""));
      }
    }
    std::this_thread::sleep_for(kPromotionPoll);
    QUORATE_RETURN_IF_ERROR(UntilAnswered([&] { return ReadFollowStatus(cluster, status); }));
  }
  return absl::AbortedError("another promotion has come since, so see `quorate follow status`");
}

}  // namespace

absl::StatusOr<FollowCommand> ReadFollowCommand(std::span<const std::string_view> arguments) {
  FollowCommand command;
  CLI::App app("Shows or promotes a standby. Only root may do that.", "quorate follow");
  app.option_defaults()->take_last();
  app.require_subcommand(1);
  CLI::App* status = app.add_subcommand("status", "Show the lag, the proof and the stragglers.");
  CLI::App* promote =
      app.add_subcommand("promote", "Fence the source, and make the standby take the writes.");
  promote->add_flag("--force", command.force,
                    "For a source that is gone. Its last writes may be lost.");
  for (CLI::App* verb : {status, promote}) {
    AddConnectionFlags(*verb, command.connection);
    AddFormatFlag(*verb, command.json);
  }
  QUORATE_ASSIGN_OR_RETURN(
      command.help, ParseArguments(app, arguments, "`quorate follow status|promote --help`"));
  command.promote = promote->parsed();
  return command;
}

absl::Status RunFollowCommand(const FollowCommand& command) {
  if (!command.help.empty()) {
    fmt::print("{}", command.help);
    return absl::OkStatus();
  }
  QUORATE_ASSIGN_OR_RETURN(ClusterClient cluster, ClusterClient::For(command.connection));
  FollowStatus status;
  QUORATE_RETURN_IF_ERROR(ReadFollowStatus(cluster, status));
  if (command.promote) QUORATE_RETURN_IF_ERROR(Promote(cluster, command.force, status));
  fmt::print("{}", command.json ? reports::FollowStatusAsJson(status)
                                : reports::FollowStatusAsText(status));
  return absl::OkStatus();
}

}  // namespace quorate::cli
