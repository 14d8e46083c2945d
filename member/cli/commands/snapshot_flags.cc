#include "member/cli/commands/snapshot_flags.h"

#include <CLI/CLI.hpp>

#include "member/cli/commands/subcommand.h"
#include "member/cli/config/configure.h"
#include "member/cli/discovery/dns.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

struct Given {
  std::string file;
  std::string format = "simple";
  Settings member;
  bool skip_hash_check = false;
  std::string bump = "0";
  bool mark_compacted = false;
  std::string data_dir;
  std::string wal_dir;
  bool allow_partial = false;
};

void AddRestoreFlags(CLI::App& restore, Given& given) {
  AddNewClusterFlags(restore, given.member);
  restore.add_flag(
      "--skip-hash-check", given.skip_hash_check,
      "Accept a file with no SHA-256, such as member/snap/db of etcd's data directory.");
  restore.add_option("--bump-revision", given.bump, "Add this much to the revision.")
      ->type_name("COUNT");
  restore.add_flag("--mark-compacted", given.mark_compacted,
                   "Compact up to the bumped revision, so that watchers and caches list again.");
  // It tunes bbolt, and so has no effect.
  restore.add_option("--initial-memory-map-size")->group("");
}

void AddSaveFlags(CLI::App& save, Given& given) {
  save.add_option("FILE", given.file, "The snapshot to write. It must not exist.")->required();
  save.add_option("--data-dir", given.data_dir,
                  "The stopped member's data directory. It is not modified.")
      ->type_name("DIR");
  save.add_option("--wal-dir", given.wal_dir,
                  "Where its log is, if that has changed since the member last ran.")
      ->type_name("DIR");
  save.add_flag("--allow-partial", given.allow_partial,
                "If the log is damaged, save what comes before the damage.");
}

absl::StatusOr<SnapshotCommand> ToSave(const Given& given) {
  if (given.file.empty())
    return absl::InvalidArgumentError("FILE is empty; name the file to write");
  if (given.data_dir.empty()) {
    return absl::InvalidArgumentError(
        "give the --data-dir of a stopped member; for a running one, use `etcdctl snapshot save "
        "FILE`");
  }
  return SnapshotSave{given.file, given.data_dir, given.wal_dir, given.allow_partial};
}

absl::StatusOr<SnapshotCommand> ToRestore(const Given& given) {
  const absl::StatusOr<int64_t> bump =
      flags::WholeNumber(given.bump, 0, etcd_snapshot::kMaxRevision);
  if (!bump.ok()) return flags::About("--bump-revision", bump.status());
  if ((*bump > 0) != given.mark_compacted) {
    return absl::InvalidArgumentError(
        "--bump-revision and --mark-compacted go together; give both, or neither");
  }
  QUORATE_ASSIGN_OR_RETURN(const Config config, Configure(given.member));
  QUORATE_ASSIGN_OR_RETURN(InitialCluster initial, ResolveListedCluster(config));
  using enum etcd_snapshot::DigestCheck;
  return SnapshotRestore{given.file,
                         {.data_dir = config.replica.data_dir,
                          .wal_dir = config.replica.wal_dir,
                          .new_cluster = {initial.cluster, initial.self, std::move(initial.voters)},
                          .digest_check = given.skip_hash_check ? kSkipped : kRequired,
                          .bump = *bump}};
}

absl::StatusOr<SnapshotCommand> ToStatus(const Given& given) {
  const absl::StatusOr<size_t> format =
      flags::Choice(given.format, {"simple", "json", "table", "fields"});
  if (!format.ok()) return flags::About("--write-out", format.status());
  return SnapshotStatus{given.file, static_cast<ReportFormat>(*format)};
}

}  // namespace

absl::StatusOr<SnapshotCommand> ReadSnapshotCommand(std::span<const std::string_view> arguments) {
  Given given;
  CLI::App app(
      "Saves, restores and checks snapshot files, in the format of `etcdctl snapshot save`.",
      "quorate snapshot");
  app.option_defaults()->take_last();
  app.require_subcommand(1);
  CLI::App* restore = app.add_subcommand("restore", "Create a member's data directory from FILE.");
  CLI::App* status =
      app.add_subcommand("status", "Check FILE, and print its hash, revision, key count and size.");
  for (CLI::App* command : {restore, status}) {
    command->add_option("FILE", given.file, "A snapshot of etcd or of Quorate.")->required();
  }
  AddRestoreFlags(*restore, given);
  CLI::App* save = app.add_subcommand("save", "Export a stopped member's data to FILE.");
  AddSaveFlags(*save, given);
  status->add_option("-w,--write-out", given.format, "simple (the default), json, table or fields.")
      ->type_name("FORMAT");
  QUORATE_ASSIGN_OR_RETURN(
      const std::string help,
      ParseArguments(app, arguments,
                     "`quorate snapshot restore --help`, or that of `save` or `status`"));
  if (!help.empty()) return SnapshotHelp{help};
  if (save->parsed()) return ToSave(given);
  return restore->parsed() ? ToRestore(given) : ToStatus(given);
}

}  // namespace quorate::cli
