// What a writer learns from the bucket before it adds to its timeline. Every call blocks.
#pragma once

#include <optional>
#include <string>

#include "member/backup/archive/uploads.h"

namespace quorate::archive {

struct Survey {
  // Set if the timeline holds something that this cluster did not write. It says what. Only the
  // cursor is then set, if any object is known to be the cluster's own.
  std::string intrusion;
  // The object after which shipping goes on. Unset if a snapshot must come first.
  std::optional<Item> cursor;
  std::optional<Item> last_snapshot;
  // The highest index that it has seen.
  uint64_t through = 0;
};

// Lists the changes from the index `from` on, which must not be past the mark's released point.
// `opened` is set if the archive's secret is known to open the end of the timeline.
absl::StatusOr<Survey> TakeSurvey(const Archive& archive, const Moment& moment, uint64_t from,
                                  bool opened);

// A survey's quick part, with one request. It is false if a survey should look again: `cursor` has
// gone, or the changes from the index `from` on include one that may not be this cluster's. The
// last survey saw those up to `surveyed_through`.
absl::StatusOr<bool> IsUndisturbed(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                   uint64_t from, uint64_t surveyed_through, const Item& cursor);

}  // namespace quorate::archive
