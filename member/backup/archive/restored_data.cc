#include "member/backup/archive/restored_data.h"

#include <algorithm>

#include "member/common/api/storage.pb.h"
#include "member/store/auth.h"
#include "member/store/backlog.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::archive {

admin::v1::Ancestry AncestryOf(const api::ArchiveMark& mark) {
  admin::v1::Ancestry ancestry;
  if (!mark.writers().empty()) {
    ancestry.set_timeline(mark.timeline());
    ancestry.set_archived(mark.has_shipped());
  }
  *ancestry.mutable_writers() = mark.writers();
  *ancestry.mutable_ancestors() = mark.ancestors();
  return ancestry;
}

absl::Status DetachFromOldCluster(const RestoredData& data, engine::Engine& engine) {
  using store::Table;
  engine::Batch batch;
  api::AuthSettings auth;
  const auto detach = [&](std::string_view key, std::string_view value) {
    const Table table{key.front()};
    if (!store::IsArchived(key)) store::Erase(batch, table, key.substr(1));
    if (table == Table::kAuthSettings) return store::Parse(value, auth);
    if (table == Table::kLeases) {
      api::LeaseRecord lease;
      QUORATE_RETURN_IF_ERROR(store::Parse(value, lease));
      // With an index from the old log, the lease would look too new to expire.
      lease.clear_index();
      store::Save(batch, Table::kLeases, key.substr(1), lease);
    }
    return absl::OkStatus();
  };
  QUORATE_RETURN_IF_ERROR(store::ScanRecords(engine, store::RecordKey(Table::kLeases), detach));
  auth.set_revision(auth.revision() + store::kAuthRevisionJump);
  store::Save(batch, Table::kAuthSettings, "", auth);
  api::ArchiveMark mark;
  mark.set_family(data.family);
  for (const admin::v1::Ancestor& ancestor : data.ancestors) {
    if (mark.ancestors_size() < store::kMostAncestors) *mark.add_ancestors() = ancestor;
  }
  store::Save(batch, Table::kArchiveMark, "", mark);
  return engine.Write(batch);
}

etcd_snapshot::Revisions BumpRevisions(int64_t served, WallTime now) {
  using namespace std::chrono;
  constexpr sys_days kEpoch = year(2026) / January / 1;
  const int64_t revision =
      std::max<int64_t>(std::min(served, etcd_snapshot::kMaxRevision) + 1'000'000'000,
                        duration_cast<microseconds>(now - kEpoch).count());
  return {revision, revision};
}

}  // namespace quorate::archive
