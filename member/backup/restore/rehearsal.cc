#include "member/backup/restore/rehearsal.h"

#include "member/backup/archive/reading/replay.h"
#include "member/common/base/hash.h"
#include "member/store/hash.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::restore {
namespace {

std::string_view KindOf(store::Table table) {
  if (table == store::Table::kLeases) return "leases";
  return table == store::Table::kTenantQuotas ? "quotas" : "users or roles";
}

}  // namespace

absl::StatusOr<DataHashes> HashData(const std::shared_ptr<const engine::Reader>& view,
                                    int64_t revision) {
  DataHashes hashes = {{"leases", 0}, {"quotas", 0}, {"users or roles", 0}};
  QUORATE_ASSIGN_OR_RETURN(hashes["keys"],
                           store::HistoryHash(view, revision).Compute(/*everything=*/false));
  const auto add = [&](std::string_view key, std::string_view value) {
    if (!store::IsArchived(key)) return absl::OkStatus();
    uint64_t& hash = hashes[KindOf(store::Table{key.front()})];
    hash = Checksum(value, Checksum(key, hash));
    return absl::OkStatus();
  };
  QUORATE_RETURN_IF_ERROR(
      store::ScanRecords(*view, store::RecordKey(store::Table::kTenantQuotas), add));
  return hashes;
}

absl::Status Rehearsal::Run(const archive::Archive& archive, engine::Engine& engine,
                            const archive::Progress& progress) const {
  // After a disaster nobody may know the timeline, and finding it needs the heads of all.
  absl::Status found = archive::PlanRestore(*archive.bucket, {}, {}, SystemClock().Wall()).status();
  if (absl::IsDataLoss(found)) return found;
  QUORATE_ASSIGN_OR_RETURN(
      const archive::RestorePlan plan,
      archive::PlanRestore(*archive.bucket, selector, {.until = point}, SystemClock().Wall()));
  QUORATE_ASSIGN_OR_RETURN(const archive::RestoredData data,
                           archive::Replay(archive, plan, engine, progress));
  if (!archive::SamePoint(data.point, point)) {
    return absl::DataLossError(
        fmt::format("the archive at {} ends at revision {}, before changes that were uploaded",
                    archive.bucket->Describe(""), data.point.revision()));
  }
  QUORATE_ASSIGN_OR_RETURN(const DataHashes restored, HashData(engine.View(), point.revision()));
  for (const auto& [kind, hash] : hashes) {
    if (restored.at(kind) == hash) continue;
    return absl::DataLossError(
        fmt::format("the {} that were restored from {} are not the cluster's; take a new snapshot, "
                    "and compare the members with `etcdctl endpoint hashkv`",
                    kind, archive.bucket->Describe(plan.timeline.name)));
  }
  return absl::OkStatus();
}

}  // namespace quorate::restore
