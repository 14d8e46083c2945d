// What follows from the names of one timeline's objects. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/backup/archive/layout.h"
#include "member/common/api/archive.pb.h"

namespace quorate::archive {

// Which point to restore. Neither a revision nor a time: the newest.
struct Goal {
  std::optional<int64_t> revision;
  std::optional<uint64_t> time_ms;
  // What follows this point in the timeline is not the history that is meant.
  std::optional<Point> until;
  // Whoever wrote `until` is the one that is meant, should two have written at once.
  bool vouched = false;

  bool IsNewest() const { return !revision && !time_ms; }
  // The goal is the last point for which this is false.
  bool IsPassedBy(const Point& point) const;
  // No point after this one is needed.
  bool IsSettledBy(const Point& point) const;
  // A history that ends at this point holds the goal.
  bool IsReachedBy(const Point& point) const;
};

// The objects to read for a goal, in order. The last may go past it.
struct Path {
  Item snapshot;
  std::vector<Item> changes;

  const Item& last() const { return changes.empty() ? snapshot : changes.back(); }
};

// The newest object that a timeline is known to have had, by a receipt or by a head of format 1.
// Without it, the loss of the last objects would go unnoticed.
struct Promise {
  Point point;
  // Its key, which may end in a `*`. Empty if nothing is known.
  std::string key;
};

// Changes may overlap, since a leader can ship on for a moment after it was replaced.
struct Contents {
  std::string timeline;
  // Each in the order of their keys.
  std::vector<Item> snapshots;
  std::vector<Item> changes;

  // Adds the next changes, joined with those that they continue. An outline that is made in this
  // way has one item for each unbroken run, which serves for all but reading.
  void AddToOutline(Item next);

  std::vector<admin::v1::Window> Windows() const;

  // The one that the way to the goal begins with, or null.
  const Item* SnapshotBefore(const Goal& goal) const;
  // The changes that lead on from `index`, as far as they go or until they settle the goal. Those
  // that overlap them are included, so that reading them shows whether they are one history.
  std::vector<Item> ChangesAfter(uint64_t index, const Goal& goal) const;
  // Unset if no window holds the goal.
  std::optional<Path> PathTo(const Goal& goal) const;

  // Objects that must once have been there, as keys that may end in a `*`. The promise was read
  // before the listing. A recorded gap is no loss.
  std::vector<std::string> Missing(const Promise& promise) const;
  // Only those that were needed for the newest point.
  std::optional<std::string> MissingAtEnd(const Promise& promise) const;

  // The oldest snapshot that a point from `horizon_ms` on needs, so that all before it has expired.
  // Null if nothing has.
  const Item* OldestNeeded(uint64_t horizon_ms) const;

  // The object after which a leader goes on shipping. Unset if the archive does not reach the index
  // after which the members keep effects. Changes that end before it need not be listed.
  std::optional<Item> ResumeAfter(uint64_t released) const;

  // The object with the highest index, or null.
  const Item* Furthest() const;
};

}  // namespace quorate::archive
