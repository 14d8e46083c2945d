#pragma once

#include "member/backup/archive/reading/timeline_selection.h"

namespace quorate::archive {

// What to read from an archive to restore one point.
struct RestorePlan {
  Timeline timeline;
  RestoreTarget target;
  ReplayPath path;
  // The ancestors of the cluster that this plan restores.
  TimelineHistory history;
  // The highest revision in any timeline of the family.
  int64_t family_revision = 0;
};

// Looks only in the selected history. Blocks, and reads only object names and heads.
//
// Fails as SelectHistory does, and also with:
// OutOfRange: the target is outside every window.
// DataLoss: an object is missing.
// FailedPrecondition: the time is ambiguous.
// Unavailable: the bucket is down, or the time is so recent that it is not yet uploaded.
absl::StatusOr<RestorePlan> PlanRestore(bucket::Bucket& bucket, const TimelineSelector& selector,
                                        const RestoreTarget& target, WallTime now);

// Like PlanRestore, but waits until a recent time is uploaded. An error from `progress` ends the
// wait.
absl::StatusOr<RestorePlan> AwaitRestorePlan(bucket::Bucket& bucket,
                                             const TimelineSelector& selector,
                                             const RestoreTarget& target, const Clock& clock,
                                             const Progress& progress);

}  // namespace quorate::archive
