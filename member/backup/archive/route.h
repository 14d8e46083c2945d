#pragma once

#include "member/backup/archive/choice.h"

namespace quorate::archive {

// What to read from an archive to restore one point.
struct Route {
  Timeline timeline;
  Goal goal;
  Path path;
  // The ancestors of the cluster that this plan restores.
  History history;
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
absl::StatusOr<Route> FindRoute(bucket::Bucket& bucket, const Whose& whose, const Goal& goal,
                                WallTime now);

// Like PlanRestore, but waits until a recent time is uploaded. An error from `progress` ends the
// wait.
absl::StatusOr<Route> AwaitRoute(bucket::Bucket& bucket, const Whose& whose, const Goal& goal,
                                 const Clock& clock, const Progress& progress);

// The windows of an ancestor that belong to its descendant's history.
std::vector<admin::v1::Window> WindowsUntil(const Contents& contents, const Point& end);

// For how long after its last object a timeline may still have a writer.
inline constexpr uint64_t kLongestSilenceMs = kLongestHeartbeatMs + 5000;

}  // namespace quorate::archive
