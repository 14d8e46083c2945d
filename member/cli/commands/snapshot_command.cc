#include "member/cli/commands/snapshot_command.h"

#include "member/cli/commands/snapshot_save.h"
#include "member/cli/commands/subcommand.h"

namespace quorate::cli {
namespace {

absl::StatusOr<std::string> Describe(const SnapshotStatus& command) {
  QUORATE_ASSIGN_OR_RETURN(auto opened, etcd_snapshot::OpenInputFile(command.file));
  const auto input =
      etcd_snapshot::Watched(std::move(opened), ProgressMeter("Checking " + command.file));
  QUORATE_ASSIGN_OR_RETURN(const auto file, etcd_snapshot::SnapshotFile::Open(
                                                *input, etcd_snapshot::DigestCheck::kIfPresent));
  QUORATE_ASSIGN_OR_RETURN(const etcd_snapshot::Summary summary, etcd_snapshot::Summarize(file));
  return Report(summary, command.format);
}

absl::StatusOr<std::string> Restore(const SnapshotRestore& command) {
  CatchInterrupts();
  QUORATE_ASSIGN_OR_RETURN(auto opened, etcd_snapshot::OpenInputFile(command.file));
  const auto input =
      etcd_snapshot::Watched(std::move(opened), ProgressMeter("Restoring " + command.file));
  QUORATE_ASSIGN_OR_RETURN(const restore::Restored restored,
                           restore::FromSnapshot(SystemDisk(), *input, command.options));
  return fmt::format("Restored revision {} into {}, for member {:x} of cluster {:x}\n",
                     restored.revisions.current, command.options.data_dir,
                     Raw(command.options.new_cluster.self), Raw(restored.cluster));
}

absl::Status Print(const std::string& subject, const absl::StatusOr<std::string>& result) {
  if (!result.ok()) {
    return {result.status().code(), fmt::format("{}: {}", subject, Message(result.status()))};
  }
  fmt::print("{}", *result);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunSnapshotCommand(const SnapshotCommand& command) {
  if (const auto* status = std::get_if<SnapshotStatus>(&command)) {
    return Print(status->file, Describe(*status));
  }
  if (const auto* restore = std::get_if<SnapshotRestore>(&command)) {
    return Print("cannot restore " + restore->file, Restore(*restore));
  }
  if (const auto* save = std::get_if<SnapshotSave>(&command)) {
    return Print("cannot save " + save->data_dir, SaveStoppedMember(*save));
  }
  fmt::print("{}", std::get<SnapshotHelp>(command).text);
  return absl::OkStatus();
}

}  // namespace quorate::cli
