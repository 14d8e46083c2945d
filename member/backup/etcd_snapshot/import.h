#pragma once

#include <map>
#include <string>

#include "member/backup/etcd_snapshot/snapshot_file.h"
#include "member/engine/engine.h"

namespace quorate::etcd_snapshot {

struct Revisions {
  store::Revision current = 1;
  store::Revision compacted = -1;
  // Of the empty record that etcdutl's --bump-revision writes. It is no key, and is not imported.
  store::Revision bump = 0;
};

// Gives `sink` the snapshot's history, leases, alarms, roles, auth settings and users, as the
// records of store/tables.h in ascending order. The history streams; the rest is sorted in memory,
// where a running member holds it too.
absl::StatusOr<Revisions> Import(const SnapshotFile& file, RecordSink sink);
// Only the records after the history, by key.
absl::StatusOr<std::map<std::string, std::string>> ReadAllButHistory(const SnapshotFile& file);

// Replaces the engine's content with all those records.
absl::StatusOr<Revisions> Import(const SnapshotFile& file, engine::Engine& engine);

}  // namespace quorate::etcd_snapshot
