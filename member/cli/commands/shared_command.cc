#include "member/cli/commands/shared_command.h"

#include <CLI/CLI.hpp>

#include "member/backup/archive/open.h"
#include "member/cli/commands/subcommand.h"
#include "member/cli/config/configure.h"
#include "member/common/client/past_methods.h"
#include "member/common/flags/program.h"
#include "member/past/in_archive.h"

namespace quorate::cli {
namespace {

using Arguments = std::span<const std::string_view>;

void AddCallFlags(CLI::App& app, SharedCommand& command) {
  AddConnectionFlags(app, command.connection);
  AddFormatFlag(app, command.json);
}

absl::Status Parse(CLI::App& app, Arguments arguments, SharedCommand& command) {
  QUORATE_ASSIGN_OR_RETURN(
      command.help,
      ParseArguments(app, arguments.subspan(1), fmt::format("`{} --help`", app.get_name())));
  return absl::OkStatus();
}

template <typename Options>
absl::StatusOr<SharedCommand> ReadKeyCommand(Arguments arguments, const char* help,
                                             void (*add_flags)(CLI::App&, Options&),
                                             absl::Status (*run)(const commands::Context&,
                                                                 const Options&)) {
  CLI::App app(fmt::format("{}. Only root may.", help),
               fmt::format("quorate {}", arguments.front()));
  app.option_defaults()->take_last();
  SharedCommand command;
  Options options;
  Settings archive;
  add_flags(app, options);
  // A second key must not take the place of the first.
  app.get_option("KEY")->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  AddCallFlags(app, command);
  AddArchiveFlags(app, archive);
  QUORATE_RETURN_IF_ERROR(Parse(app, arguments, command));
  command.run = [run, options](const commands::Context& context) { return run(context, options); };
  if (!options.keys.archive_url) {
    if (archive.given.empty()) return command;
    return absl::InvalidArgumentError(archive.given.begin()->second.source + " needs --archive");
  }
  QUORATE_RETURN_IF_ERROR(SetArchiveUrl(*options.keys.archive_url, "--archive", archive));
  QUORATE_ASSIGN_OR_RETURN(const Config config, Configure(archive));
  command.archive = config.backup;
  return command;
}

absl::StatusOr<SharedCommand> ReadQuotaCommand(Arguments arguments) {
  CLI::App app(fmt::format("{}. Only root may.", commands::kQuotaHelp), "quorate quota");
  app.option_defaults()->take_last();
  app.require_subcommand(1);
  SharedCommand command;
  commands::QuotaOptions options;
  for (const auto& [verb, name, help] : commands::kQuotaVerbs) {
    CLI::App& subcommand = *app.add_subcommand(name, help);
    commands::AddQuotaFlags(subcommand, verb, options);
    AddCallFlags(subcommand, command);
  }
  QUORATE_RETURN_IF_ERROR(Parse(app, arguments, command));
  command.run = [options](const commands::Context& context) { return RunQuota(context, options); };
  return command;
}

// Sends calls to the cluster, but answers those for an archive itself if --archive names one.
class Caller {
 public:
  Caller(ClusterClient cluster, std::optional<past::ArchivedPast> archived)
      : cluster_(std::move(cluster)), archived_(std::move(archived)) {}

  absl::Status Call(const char* path, const google::protobuf::Message& request,
                    google::protobuf::Message& response, Duration deadline) {
    if (const auto* log = ForArchive<past::LogRequest>(request))
      return Copy(archived_->Log(*log), response);
    if (const auto* read = ForArchive<past::ReadPastRequest>(request))
      return Copy(archived_->Read(*read), response);
    cluster_.set_timeout(deadline);
    const absl::Status status = cluster_.Call(path, request, response);
    if (archived_ && std::string_view(path) == client::kDescribePast.path) {
      archived_->cluster.CopyFrom(response);
    }
    return absl::IsUnimplemented(status) ? NotMembers() : status;
  }

 private:
  template <typename Request>
  const Request* ForArchive(const google::protobuf::Message& request) const {
    const auto* typed = dynamic_cast<const Request*>(&request);
    return archived_ && typed != nullptr && typed->has_archive() ? typed : nullptr;
  }

  static absl::Status Copy(const auto& result, google::protobuf::Message& response) {
    if (result.ok()) response.CopyFrom(*result);
    return result.status();
  }

  ClusterClient cluster_;
  std::optional<past::ArchivedPast> archived_;
};

}  // namespace

absl::StatusOr<SharedCommand> ReadSharedCommand(Arguments arguments) {
  if (arguments.front() == "quota") return ReadQuotaCommand(arguments);
  if (arguments.front() == "log") {
    return ReadKeyCommand(arguments, commands::kLogHelp, commands::AddLogFlags, commands::ShowLog);
  }
  return ReadKeyCommand(arguments, commands::kUndeleteHelp, commands::AddUndeleteFlags,
                        commands::Undelete);
}

absl::Status RunSharedCommand(const SharedCommand& command) {
  if (!command.help.empty()) return flags::Print(command.help);
  QUORATE_ASSIGN_OR_RETURN(ClusterClient cluster, ClusterClient::For(command.connection));
  std::optional<past::ArchivedPast> archived;
  if (const auto& settings = command.archive) {
    archived.emplace().progress = archive::ProgressUntil({});
    QUORATE_ASSIGN_OR_RETURN(archived->archive,
                             archive::Open(settings->storage, settings->encryption_key_file, {}));
  }
  Caller caller(std::move(cluster), std::move(archived));
  return command.run({.call = std::bind_front(&Caller::Call, &caller),
                      .print = flags::Print,
                      .tell = [](const std::string& text) { std::fputs(text.c_str(), stderr); },
                      .json = command.json,
                      .now = WallTime::clock::now()});
}

}  // namespace quorate::cli
