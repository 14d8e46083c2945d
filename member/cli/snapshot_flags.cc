#include "member/cli/snapshot_flags.h"

#include <CLI/CLI.hpp>

#include "member/cli/configure.h"
#include "member/cli/flags.h"
#include "member/cli/initial_cluster.h"
#include "member/cli/values.h"

namespace quorate::cli {
namespace {

// These mean what they mean to a member.
constexpr const char* kMemberFlags[] = {
    "name",   "data-dir", "initial-cluster", "initial-cluster-token", "initial-advertise-peer-urls",
    "wal-dir"};

struct Given {
  std::string file;
  std::string format = "simple";
  Settings member;
  bool skip_hash_check = false;
  std::string bump = "0";
  bool mark_compacted = false;
};

absl::Status About(std::string_view flag, const absl::Status& status) {
  return absl::InvalidArgumentError(fmt::format("{}: {}", flag, Message(status)));
}

// CLI11 wants them last first, and would take the word after "--flag=" for the flag's value.
std::vector<std::string> ForParser(std::span<const std::string_view> arguments) {
  std::vector<std::string> words;
  for (const std::string_view word : arguments) {
    const bool empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
    words.emplace_back(word.substr(0, word.size() - empty_value));
    if (empty_value) words.emplace_back();
  }
  return {words.rbegin(), words.rend()};
}

void AddRestoreFlags(CLI::App& restore, Given& given) {
  for (const std::string name : kMemberFlags) {
    const Flag& flag = *FindFlag(name);
    const auto set = [&given, name](const std::string& text) {
      given.member.given[name] = {text, "--" + name};
    };
    CLI::Option* option =
        restore.add_option_function<std::string>("--" + name, set, std::string(flag.help));
    option->type_name(std::string(flag.placeholder))->default_str(std::string(flag.default_text));
    if (name == "wal-dir") option->group("");
  }
  restore.add_flag("--skip-hash-check", given.skip_hash_check,
                   "Take a file with no SHA-256, such as member/snap/db of etcd's data directory.");
  restore.add_option("--bump-revision", given.bump, "Add this much to the revision.")
      ->type_name("COUNT");
  restore.add_flag("--mark-compacted", given.mark_compacted,
                   "Compact up to the bumped revision, so that watchers and caches list again.");
  // It tunes bbolt, and so has no effect.
  restore.add_option("--initial-memory-map-size")->group("");
}

absl::StatusOr<SnapshotCommand> ToRestore(const Given& given) {
  const absl::StatusOr<int64_t> bump = WholeNumber(given.bump, 0, backup::kMaxRevision);
  if (!bump.ok()) return About("--bump-revision", bump.status());
  if ((*bump > 0) != given.mark_compacted) {
    return absl::InvalidArgumentError(
        "--bump-revision and --mark-compacted go together; give both, or neither");
  }
  QUORATE_ASSIGN_OR_RETURN(const Config config, Configure(given.member));
  QUORATE_ASSIGN_OR_RETURN(InitialCluster initial, ReadInitialCluster(config));
  using enum backup::DigestCheck;
  return SnapshotRestore{given.file,
                         {.data_dir = config.replica.data_dir,
                          .founding = {initial.cluster, initial.self, std::move(initial.voters)},
                          .digest_check = given.skip_hash_check ? kSkipped : kRequired,
                          .bump = *bump}};
}

absl::StatusOr<SnapshotCommand> ToStatus(const Given& given) {
  const absl::StatusOr<size_t> format = Choice(given.format, {"simple", "json", "table", "fields"});
  if (!format.ok()) return About("--write-out", format.status());
  return SnapshotStatus{given.file, static_cast<ReportFormat>(*format)};
}

}  // namespace

absl::StatusOr<SnapshotCommand> ReadSnapshotCommand(std::span<const std::string_view> arguments) {
  if (!arguments.empty() && arguments[0] == "save") {
    return absl::InvalidArgumentError(
        "a snapshot is saved from a running member; use `etcdctl snapshot save FILE`");
  }
  Given given;
  CLI::App app("Reads the files of `etcdctl snapshot save`.", "quorate snapshot");
  app.option_defaults()->take_last();
  app.require_subcommand(1);
  CLI::App* restore = app.add_subcommand("restore", "Make a member's data directory from FILE.");
  CLI::App* status = app.add_subcommand("status", "Check FILE, and print its figures.");
  for (CLI::App* command : {restore, status}) {
    command->add_option("FILE", given.file, "A snapshot of etcd or of Quorate.")->required();
  }
  AddRestoreFlags(*restore, given);
  status->add_option("-w,--write-out", given.format, "simple (the default), json, table or fields.")
      ->type_name("FORMAT");
  try {
    app.parse(ForParser(arguments));
  } catch (const CLI::CallForHelp&) {
    return SnapshotHelp{app.help()};
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(
        fmt::format("{}; see `quorate snapshot restore --help` or `quorate snapshot status --help`",
                    error.what()));
  }
  return restore->parsed() ? ToRestore(given) : ToStatus(given);
}

}  // namespace quorate::cli
