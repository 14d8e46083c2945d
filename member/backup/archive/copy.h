// Old data on its way to becoming a new cluster's state.
#pragma once

#include <string>
#include <vector>

#include "member/backup/archive/archive.h"
#include "member/backup/etcd_snapshot/import.h"
#include "member/common/api/archive.pb.h"
#include "member/common/base/clock.h"
#include "member/engine/engine.h"

namespace quorate::archive {

// What an engine has been filled with.
struct Copy {
  Point point;
  int64_t compact_revision = -1;
  // Of its archive, if it had one: the family, and the timelines that the new cluster succeeds.
  std::string family;
  std::vector<admin::v1::Ancestor> ancestors;
};

admin::v1::Ancestry AncestryOf(const api::ArchiveMark& mark);

// Drops what belonged to the old cluster: its members, alarms, tokens and backlog.
absl::Status Detach(const Copy& copy, engine::Engine& engine);

// Revisions beyond any that a related cluster can have served, all earlier ones being compacted.
//
// `served` is the highest one known, but the old cluster may have gone on in hiding, and another
// may have been restored from the same archive and left no trace. So the jump is a billion, and at
// least to the number of microseconds since 2026 began, which no cluster that started lower can
// have overtaken.
etcd_snapshot::Revisions Jump(int64_t served, WallTime now);

}  // namespace quorate::archive
