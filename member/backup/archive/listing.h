// What can be restored from one timeline, judged by the names of its objects. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/backup/archive/layout.h"
#include "member/common/api/archive.pb.h"

namespace quorate::archive {

// Which point to restore. With neither a revision nor a time, it is the newest point.
struct RestoreTarget {
  std::optional<int64_t> revision;
  std::optional<uint64_t> time_ms;
  // Anything after this point in the timeline belongs to another history.
  std::optional<Point> until;
  // If two writers wrote at the same time, follow the writer of `until`.
  bool trusted = false;

  bool IsNewest() const { return !revision && !time_ms; }
  // The target is the last point for which this is false.
  bool IsPassedBy(const Point& point) const;
  // Whether no point after `point` is needed.
  bool IsSettledBy(const Point& point) const;
  // Whether a history that ends at `point` contains the target.
  bool IsReachedBy(const Point& point) const;
};

// The objects to read for a target, in order. The last object may go past the target.
struct ReplayPath {
  ObjectInfo snapshot;
  std::vector<ObjectInfo> changes;

  const ObjectInfo& last() const { return changes.empty() ? snapshot : changes.back(); }
};

// The newest object that a timeline is known to have had, from a receipt or a head of format 1.
// Without this record, the loss of the last objects would go unnoticed.
struct NewestKnownObject {
  Point point;
  // May end in a `*`. Empty if no object is known.
  std::string key;
};

// One timeline's objects. Changes may overlap, because a leader can keep uploading for a moment
// after it was replaced.
struct Listing {
  std::string timeline;
  // Both are sorted by key.
  std::vector<ObjectInfo> snapshots;
  std::vector<ObjectInfo> changes;

  // Appends `next`, joined with the changes that it continues. The result is an outline: it has one
  // entry for each unbroken run of changes, and can be used for everything except downloading.
  void AddToOutline(ObjectInfo next);

  std::vector<admin::v1::Window> Windows() const;

  // The snapshot that a restore to `target` starts from, or null.
  const ObjectInfo* SnapshotBefore(const RestoreTarget& target) const;
  // The changes that continue from `index`, up to the target or the first gap. Overlapping objects
  // are included, so that reading them shows whether they belong to the same history.
  std::vector<ObjectInfo> ChangesAfter(uint64_t index, const RestoreTarget& target) const;
  // Unset if no window contains the target.
  std::optional<ReplayPath> PathTo(const RestoreTarget& target) const;

  // The keys of objects that must have existed, but are not listed. A key may end in a `*`.
  // `newest_known` must have been read before the listing. A recorded gap does not count.
  std::vector<std::string> Missing(const NewestKnownObject& newest_known) const;
  // Like Missing, but only for an object that the newest point needs.
  std::optional<std::string> MissingAtEnd(const NewestKnownObject& newest_known) const;

  // The oldest snapshot that any point from `horizon_ms` on needs. Everything before that snapshot
  // has expired. Null if nothing has expired.
  const ObjectInfo* OldestNeeded(uint64_t horizon_ms) const;

  // The object after which a leader resumes uploading. Unset if the archive does not reach
  // `released`, the index where the members' backlog starts. Changes that end before that index
  // need not be listed.
  std::optional<ObjectInfo> ResumeAfter(uint64_t released) const;

  // The object with the highest index, or null.
  const ObjectInfo* Furthest() const;
};

// The windows of an ancestor that belong to its descendant's history.
std::vector<admin::v1::Window> WindowsUntil(const Listing& listing, const Point& end);

}  // namespace quorate::archive
