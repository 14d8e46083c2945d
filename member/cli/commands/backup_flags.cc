#include "member/cli/commands/backup_flags.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>
#include <optional>

#include "member/cli/commands/subcommand.h"
#include "member/cli/config/configure.h"
#include "member/cli/config/flag_values.h"
#include "member/cli/discovery/dns.h"
#include "member/common/base/quote.h"
#include "member/common/base/time_flag.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

// The flags' values as text. An empty value differs from a missing flag: an unset variable in a
// script must not mean "the newest point".
struct BackupArguments {
  std::string location;
  std::string format = "table";
  std::optional<std::string> cluster;
  std::optional<std::string> timeline;
  std::optional<std::string> revision;
  std::optional<std::string> time;
  Settings member;
};

void AddOptional(CLI::App& command, const char* name, const char* placeholder,
                 std::optional<std::string>& value, const char* help) {
  const auto set = [&value](const std::string& text) { value = text; };
  command.add_option_function<std::string>(name, set, help)->type_name(placeholder);
}

CLI::App& AddVerb(CLI::App& app, const char* name, const char* help, BackupArguments& given) {
  CLI::App& command = *app.add_subcommand(name, help);
  command
      .add_option(
          "LOCATION", given.location,
          "s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, azblob://CONTAINER/PREFIX or file:///PATH")
      ->required();
  AddArchiveFlags(command, given.member);
  AddOptional(command, "--cluster-id", "HEX", given.cluster,
              "Selects a cluster, if several clusters share the prefix.");
  AddOptional(command, "--timeline", "NAME", given.timeline,
              "Selects a timeline, by the name that `quorate backup list` shows.");
  command.add_option("-w,--write-out", given.format, "table (the default) or json.")
      ->type_name("FORMAT");
  return command;
}

absl::StatusOr<ClusterId> ReadClusterId(const std::string& text) {
  uint64_t id = 0;
  if (absl::SimpleHexAtoi(text, &id) && id != 0) return ClusterId{id};
  return absl::InvalidArgumentError(fmt::format(
      "--cluster-id: {} must be in hexadecimal, as `quorate backup list` shows it", Quoted(text)));
}

absl::StatusOr<std::string> ReadTimeline(const std::string& text) {
  // S3 tools print a folder with a slash at its end.
  std::string name(absl::StripSuffix(absl::StripAsciiWhitespace(text), "/"));
  if (archive::ParseTimelineName(name)) return name;
  return absl::InvalidArgumentError(
      fmt::format("--timeline: {} must be a full timeline name, as `quorate backup list` shows it",
                  Quoted(text)));
}

absl::StatusOr<archive::TimelineSelector> ReadSelector(const BackupArguments& given) {
  archive::TimelineSelector selector;
  if (given.cluster) {
    QUORATE_ASSIGN_OR_RETURN(selector.cluster, ReadClusterId(*given.cluster));
  }
  if (!given.timeline) return selector;
  QUORATE_ASSIGN_OR_RETURN(selector.timeline, ReadTimeline(*given.timeline));
  if (given.cluster && archive::ParseTimelineName(selector.timeline)->cluster != selector.cluster) {
    return absl::InvalidArgumentError(
        "--timeline does not belong to the cluster in --cluster-id; drop one of the two");
  }
  return selector;
}

absl::StatusOr<archive::RestoreTarget> ReadTarget(const BackupArguments& given, WallTime now) {
  if (given.revision && given.time) {
    return absl::InvalidArgumentError("--revision and --time exclude each other; drop one");
  }
  archive::RestoreTarget target;
  if (given.revision) {
    const auto revision =
        flags::WholeNumber(*given.revision, 1, std::numeric_limits<int64_t>::max());
    if (!revision.ok()) return flags::About("--revision", revision.status());
    target.revision = *revision;
  }
  if (given.time) {
    QUORATE_ASSIGN_OR_RETURN(const absl::Time time, ParseTimeFlag(*given.time, now));
    target.time_ms = absl::ToUnixMillis(time);
  }
  return target;
}

absl::StatusOr<BackupCommand> ToBackupCommand(BackupCommand::Verb verb, BackupArguments given,
                                              WallTime now) {
  if (verb == BackupCommand::Verb::kPrune && !given.timeline) {
    return absl::InvalidArgumentError("name the timeline to delete with --timeline");
  }
  const absl::StatusOr<size_t> format = flags::Choice(given.format, {"table", "json"});
  if (!format.ok()) return flags::About("--write-out", format.status());
  QUORATE_RETURN_IF_ERROR(SetArchiveUrl(given.location, "LOCATION", given.member));
  QUORATE_ASSIGN_OR_RETURN(const Config config, Configure(given.member));
  QUORATE_ASSIGN_OR_RETURN(const InitialCluster initial, ResolveListedCluster(config));
  if (initial.voters.size() != 1) {
    return absl::InvalidArgumentError(
        "--initial-cluster must name this member alone; restore and start one, then add the others "
        "with `etcdctl member add`");
  }
  BackupCommand command{.verb = verb,
                        .storage = config.backup->storage,
                        .encryption_key_file = config.backup->encryption_key_file,
                        .json = *format == 1,
                        .data_dir = config.replica.data_dir,
                        .wal_dir = config.replica.wal_dir,
                        .member = initial.voters[0]};
  QUORATE_ASSIGN_OR_RETURN(command.selector, ReadSelector(given));
  QUORATE_ASSIGN_OR_RETURN(command.target, ReadTarget(given, now));
  return command;
}

}  // namespace

absl::StatusOr<BackupCommand> ReadBackupCommand(std::span<const std::string_view> arguments,
                                                WallTime now) {
  BackupArguments given;
  CLI::App app("Lists, verifies, restores and prunes the continuous backup (the archive).",
               "quorate backup");
  app.option_defaults()->take_last();
  app.require_subcommand(1);
  const CLI::App& list = AddVerb(app, "list", "Show which points can be restored.", given);
  const CLI::App& verify = AddVerb(app, "verify", "Read and check every object.", given);
  const CLI::App& prune = AddVerb(app, "prune", "Delete one timeline.", given);
  CLI::App& restore =
      AddVerb(app, "restore",
              "Restore a point into the data directory of a new cluster's first member.", given);
  AddOptional(restore, "--revision", "NUMBER", given.revision,
              "Restore this revision. The default is the newest point.");
  AddOptional(restore, "--time", "TIME", given.time,
              "Restore to this point in time, such as 2027-01-04T10:00:00Z or -10m.");
  AddNewClusterFlags(restore, given.member);
  QUORATE_ASSIGN_OR_RETURN(
      const std::string help,
      ParseArguments(app, arguments, "`quorate backup list|verify|restore|prune --help`"));
  if (!help.empty()) return BackupCommand{.help = help};
  using enum BackupCommand::Verb;
  if (prune.parsed()) return ToBackupCommand(kPrune, given, now);
  return ToBackupCommand(list.parsed() ? kList : verify.parsed() ? kVerify : kRestore, given, now);
}

}  // namespace quorate::cli
