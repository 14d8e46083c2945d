// The names of an archive's objects. A listing alone tells what can be restored.
//
//   TIMELINE/head                                     an api::ArchiveHead
//   TIMELINE/snapshots/POINT-TAKEN                    the full state at a point
//   TIMELINE/snapshots/POINT-TAKEN-first              the same, where no changes lead to it
//   TIMELINE/changes/POINT-AFTER-SINCE-WRITER         the effects after index AFTER, up to a point
//   TIMELINE/changes/POINT-merged-AFTER-SINCE-WRITER  the same, in place of several such objects
//   TIMELINE/changes/POINT-AFTER                      the same in format 1
//   TIMELINE/receipts/POINT-NUMBER-WRITER             says that an object up to a point was stored
//
// POINT is INDEX-TERM-REVISION-TIME. TIMELINE is STARTED-CLUSTER-RANDOM, such as
// 20270104T100000.000Z-5f1c0e7a9b3d2c41-7d01c3aa. Clusters that are started with the same flags
// have the same id, hence the random part.
//
// Heads and snapshots are named as in format 1, so that a reader of only that format notices a
// newer timeline, and refuses it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "member/backup/archive/archive.h"
#include "member/common/base/clock.h"
#include "member/common/base/ids.h"

namespace quorate::archive {

std::string NewTimelineName(WallTime now, ClusterId cluster, uint64_t random);

struct TimelineName {
  uint64_t started_ms = 0;
  ClusterId cluster{};
};
std::optional<TimelineName> ParseTimelineName(std::string_view name);

std::string HeadKey(std::string_view timeline);
// The key prefix for each kind of object.
std::string SnapshotsFolder(std::string_view timeline);
std::string ChangesFolder(std::string_view timeline);
std::string ReceiptsFolder(std::string_view timeline);
// The prefix of the keys in one of those folders whose point has this index.
std::string KeysAt(std::string_view folder, uint64_t index);

// A snapshot, an object of changes or a receipt, as its name describes it.
struct ObjectInfo {
  enum class Kind { kSnapshot, kChanges, kReceipt };

  std::string key;
  uint64_t size = 0;
  Kind kind = Kind::kChanges;
  // The last point in the object.
  Point point;
  // Zero in format 1. Also zero for a snapshot, whose receipt names the writer.
  uint64_t writer = 0;

  // Only for changes: the index of the point that they follow, and the time of their first effect.
  uint64_t after = 0;
  uint64_t since_ms = 0;
  bool merged = false;
  // Whether the bucket's clock agreed with the changes' times when they were first stored. This
  // comes from the listing. A merged object records it in its name, as `merged-confirmed`.
  bool confirmed = false;

  // Only for a snapshot: when it was taken, and whether it starts the timeline or ends a gap.
  uint64_t taken_ms = 0;
  bool first = false;

  uint64_t index() const { return point.index(); }
};

ObjectInfo SnapshotObject(std::string_view timeline, const Point& point, uint64_t taken_ms,
                          bool first);
// Returns `changes` with its key set. Format 1 does not store `since_ms`, so there it is set to the
// time of the last point.
ObjectInfo ChangesObject(std::string_view timeline, ObjectInfo changes);
ObjectInfo ReceiptFor(std::string_view timeline, const ObjectInfo& stored, uint64_t writer);
// Unset if none of the three functions above can produce `key`.
std::optional<ObjectInfo> ParseObjectKey(std::string_view key);

bool SamePoint(const Point& a, const Point& b);

// A cluster with backup turned on writes a heartbeat at least this often.
inline constexpr uint64_t kLongestHeartbeatMs = 30'000;
inline constexpr uint64_t kLongestStepMs = 2 * kLongestHeartbeatMs;

// How long after its last object a timeline may still have a writer.
inline constexpr uint64_t kLongestSilenceMs = kLongestHeartbeatMs + 5000;

// Whether `to_ms` can follow `from_ms` on a running cluster with a steady clock. This holds for all
// steps inside an object of changes, so object names show every clock jump, back or forward.
inline bool IsSteadyStep(uint64_t from_ms, uint64_t to_ms) {
  return from_ms <= to_ms && to_ms - from_ms <= kLongestStepMs;
}

// Clocks that differ by less count as agreeing. An object takes a few seconds to reach the bucket.
inline constexpr uint64_t kClockToleranceMs = 5000;

// Such as 2027-01-04T10:00:00.250Z.
std::string TimeText(uint64_t time_ms);

}  // namespace quorate::archive
