#include "member/cli/commands/snapshot_save.h"

#include "member/backup/etcd_snapshot/save.h"
#include "member/backup/etcd_snapshot/stopped_member.h"
#include "member/cli/commands/subcommand.h"
#include "member/cli/commands/table.h"

namespace quorate::cli {
namespace {

std::string WhatIsMissing(const etcd_snapshot::StoppedMember& member) {
  return fmt::format("{}. Any write after revision {} (log index {}) is missing",
                     member.log_damage(), member.store().history().revision(),
                     member.store().applied().index());
}

std::string RemarksOn(const etcd_snapshot::StoppedMember& member) {
  std::string text;
  if (const api::Identity& identity = member.identity(); !identity.dismissal().empty()) {
    const char* reason = identity.fenced() ? "was fenced" : "was rejected by its cluster";
    text += fmt::format("The member {}.\n", identity.diverged() ? "has diverged" : reason);
  }
  if (member.unconfirmed_entries() > 0) {
    text += fmt::format(
        "Log entries that are included although the member had not recorded their commit: {}.\n",
        member.unconfirmed_entries());
  }
  for (const auto alarm : {etcdserverpb::NOSPACE, etcdserverpb::CORRUPT}) {
    if (!member.store().alarms().Has(alarm)) continue;
    text += fmt::format("The alarm {} is saved too; after a restore, run `etcdctl alarm disarm`.\n",
                        etcdserverpb::AlarmType_Name(alarm));
  }
  if (!member.log_damage().empty()) {
    text += fmt::format("The snapshot is PARTIAL: {}.\n", WhatIsMissing(member));
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> SaveStoppedMember(const SnapshotSave& command) {
  QUORATE_RETURN_IF_ERROR(etcd_snapshot::CheckSaveTarget(command.file, command.data_dir));
  CatchInterrupts();
  QUORATE_ASSIGN_OR_RETURN(const auto member, etcd_snapshot::StoppedMember::Open(
                                                  command.data_dir, command.wal_dir, Interruption));
  if (!member->log_damage().empty() && !command.allow_partial) {
    return absl::DataLossError(WhatIsMissing(*member) +
                               "; to save the rest, add --allow-partial, and keep the directory");
  }
  const store::Store& store = member->store();
  QUORATE_ASSIGN_OR_RETURN(
      const uint64_t size,
      etcd_snapshot::Save(store.View(), command.file, ProgressMeter("Saving " + command.file)));
  const api::Identity& identity = member->identity();
  const std::string source =
      identity.cluster_id() == 0
          ? command.data_dir
          : fmt::format("member {:x} of cluster {:x}", identity.member_id(), identity.cluster_id());
  return fmt::format("Saved revision {} (log index {}, term {}) of {} to {}, {}\n{}",
                     store.history().revision(), store.applied().index(), store.applied().term(),
                     source, command.file, SizeText(size), RemarksOn(*member));
}

}  // namespace quorate::cli
