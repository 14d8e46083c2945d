// Decides which timelines a restore follows. Fails if that would be a guess.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "member/backup/archive/ancestry.h"

namespace quorate::archive {

// As in admin.v1.ArchiveSource. The first field that is set applies.
struct TimelineSelector {
  std::string timeline;
  admin::v1::Ancestry ancestry;
  ClusterId cluster{};
};

struct SelectedHistory {
  // The first entry with `left_at` is the newest point.
  TimelineHistory history;
  // The requesting cluster's own timelines that are not in `history`, because a user chose another
  // timeline.
  TimelineHistory abandoned;
  // Not OK if an unknown writer has added to the cluster's timeline. `history` then ends before
  // that writer's objects, and a restore to any later point fails with this error.
  absl::Status unknown_writer;
  // True if the end of the first entry is known to be this cluster's, as the ends of the other
  // entries always are. If false, that end is just the furthest object by any writer.
  bool end_is_trusted = false;
};

// Blocks, and reads only object names. Errors:
// NotFound: there is no archive, or the selected one does not exist.
// FailedPrecondition: the archive has a fork.
// InvalidArgument: the archive holds unrelated clusters.
// DataLoss: a head or an entire timeline is missing.
absl::StatusOr<SelectedHistory> SelectHistory(bucket::Bucket& bucket,
                                              std::span<const Timeline> timelines,
                                              const TimelineSelector& selector);

}  // namespace quorate::archive
