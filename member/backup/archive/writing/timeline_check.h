// What the leader checks in the bucket before it adds to its timeline. Every call blocks.
#pragma once

#include <optional>
#include <string>

#include "member/backup/archive/writing/uploads.h"

namespace quorate::archive {

struct TimelineCheck {
  // Why the cluster must leave the timeline, if it must: it has an object that this cluster did not
  // write, or is missing. The only other field that is then set is `cursor`, if any object is known
  // to be this cluster's.
  std::string conflict;
  // The object after which uploading resumes. Unset if a snapshot must come first.
  std::optional<ObjectInfo> cursor;
  std::optional<ObjectInfo> last_snapshot;
  // The highest index in the listing.
  uint64_t through = 0;
};

// Lists the changes from the index `from`, which must not be past the mark's released point. Set
// `opened` if the encryption key is already known to open the last object of the timeline.
absl::StatusOr<TimelineCheck> CheckTimeline(const Archive& archive, const FrozenStore& frozen,
                                            uint64_t from, bool opened);

// A quick check with one request. Returns false if CheckTimeline must run again: `cursor` is
// missing, or the changes from the index `from` include an object that may be another cluster's.
// The last full check saw the changes up to `checked_through`.
absl::StatusOr<bool> QuickCheckTimeline(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                        uint64_t from, uint64_t checked_through,
                                        const ObjectInfo& cursor);

}  // namespace quorate::archive
