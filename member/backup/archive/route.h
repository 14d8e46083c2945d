#pragma once

#include "member/backup/archive/choice.h"

namespace quorate::archive {

// The way through an archive to one point.
struct Route {
  Timeline timeline;
  Goal goal;
  Path path;
  // What a cluster that is restored this way succeeds.
  History history;
  // The highest revision in any timeline of the family.
  int64_t family_revision = 0;
};

// Looks in the history that is meant, and in no other. It blocks, and reads only names and heads.
//
// It fails as ChooseHistory does, and with these. OutOfRange: the goal is in no window. DataLoss:
// an object is missing. FailedPrecondition: the time is ambiguous. Unavailable: an outage, or a
// time so recent that a running cluster has yet to ship it.
absl::StatusOr<Route> FindRoute(bucket::Bucket& bucket, const Whose& whose, const Goal& goal,
                                WallTime now);

// The same, but it waits for such a recent time. An error of `progress` ends that.
absl::StatusOr<Route> AwaitRoute(bucket::Bucket& bucket, const Whose& whose, const Goal& goal,
                                 const Clock& clock, const Progress& progress);

// The windows of an ancestor that belong to its descendant's history.
std::vector<admin::v1::Window> WindowsUntil(const Contents& contents, const Point& end);

// For how long after its last object a timeline may still have a writer.
inline constexpr uint64_t kLongestSilenceMs = kLongestHeartbeatMs + 5000;

}  // namespace quorate::archive
