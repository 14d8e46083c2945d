// Turns restored data into the state of a new cluster.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/archive.h"
#include "member/backup/etcd_snapshot/import.h"
#include "member/common/api/archive.pb.h"
#include "member/common/base/clock.h"
#include "member/engine/engine.h"

namespace quorate::archive {

// Describes the data that was loaded into an engine.
struct RestoredData {
  Point point;
  int64_t compact_revision = -1;
  // The records hold every change from this revision on, though later compactions hide some.
  int64_t whole_from = -1;
  // If the data had an archive: its family, and the new cluster's ancestors.
  std::string family;
  std::vector<admin::v1::Ancestor> ancestors;
};

admin::v1::Ancestry AncestryOf(const api::ArchiveMark& mark);

// Drops what belonged to the old cluster: its members, alarms, tokens and backlog.
absl::Status DetachFromOldCluster(const RestoredData& data, engine::Engine& engine);

// The revisions that a restored cluster starts with: higher than any that a related cluster can
// have served, with all earlier revisions compacted.
//
// `served` is the highest known revision. But the old cluster may have kept running unnoticed, and
// another cluster may have been restored from the same archive without leaving a trace. So the
// revision is bumped by a billion, and at least to the number of microseconds since the start of
// 2026, which no cluster that started lower can have overtaken.
etcd_snapshot::Revisions BumpRevisions(int64_t served, WallTime now);

}  // namespace quorate::archive
