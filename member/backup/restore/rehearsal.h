// A restore that is only compared with the cluster, and thrown away. Every call blocks.
#pragma once

#include <map>

#include "member/backup/archive/reading/timeline_selection.h"
#include "member/engine/engine.h"

namespace quorate::restore {

// A hash for each kind of clients' data, by its name.
using DataHashes = std::map<std::string_view, uint64_t>;

// `revision` must be the view's newest.
absl::StatusOr<DataHashes> HashData(const std::shared_ptr<const engine::Reader>& view,
                                    int64_t revision);

struct Rehearsal {
  // Fills the empty `engine`. Fails with DataLoss if the result does not have the hashes.
  absl::Status Run(const archive::Archive& archive, engine::Engine& engine,
                   const archive::Progress& progress) const;

  archive::TimelineSelector selector;
  archive::Point point;
  // The cluster's, at that point.
  DataHashes hashes;
};

}  // namespace quorate::restore
