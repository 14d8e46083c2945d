#include "member/backup/archive/catalog.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <deque>

#include "member/backup/archive/frames.h"
#include "member/common/base/quote.h"

namespace quorate::archive {
namespace {

constexpr size_t kMaxHeadBytes = 64 << 10;
// How many objects to list past the target, to find another writer's objects that overlap it.
constexpr int kLookAhead = 1000;

bool Confirms(const bucket::ListedObject& listed, uint64_t time_ms) {
  const uint64_t stored_by_ms = listed.stored_ms + 1000;
  return time_ms <= stored_by_ms && stored_by_ms < time_ms + kClockToleranceMs;
}

void NoteEnd(const Point& point, Timeline& timeline) {
  if (timeline.end && timeline.end->index() >= point.index()) return;
  timeline.end = point;
  timeline.written_ms = std::max(timeline.written_ms, point.time_ms());
}

// Records an unusable head in `timeline` instead of failing, so that other timelines stay usable.
absl::Status AddHead(bucket::Bucket& bucket, Timeline& timeline) {
  const absl::StatusOr<api::ArchiveHead> head = ReadHead(bucket, timeline.name);
  if (absl::IsNotFound(head.status())) {
    timeline.head = MissingObject(bucket, HeadKey(timeline.name));
  } else if (absl::IsDataLoss(head.status()) || absl::IsFailedPrecondition(head.status())) {
    timeline.head = head.status();
  } else {
    QUORATE_RETURN_IF_ERROR(head.status());
    timeline.format = head->format();
    timeline.family = head->family();
    timeline.ancestors.assign(head->ancestors().begin(), head->ancestors().end());
    if (const auto newest = ParseObjectKey(head->newest())) {
      timeline.newest_known = {newest->point, newest->key};
    }
  }
  return absl::OkStatus();
}

absl::Status AddEnd(bucket::Bucket& bucket, Timeline& timeline) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<ObjectInfo> snapshots,
                           ListSnapshots(bucket, timeline.name));
  if (!snapshots.empty()) {
    timeline.written_ms = snapshots.back().taken_ms;
    NoteEnd(snapshots.back().point, timeline);
  }
  const auto reached = [&] { return timeline.end ? timeline.end->index() : 0; };
  QUORATE_RETURN_IF_ERROR(
      ScanObjects(bucket, ReceiptsFolder(timeline.name), reached(), [&](const ObjectInfo& receipt) {
        timeline.newest_known = {receipt.point,
                                 KeysAt(ChangesFolder(timeline.name), receipt.index()) +
                                     "* or a snapshot at that index"};
        return true;
      }));
  if (!timeline.newest_known.key.empty()) NoteEnd(timeline.newest_known.point, timeline);
  return ScanObjects(bucket, ChangesFolder(timeline.name), reached(),
                     [&](const ObjectInfo& changes) {
                       NoteEnd(changes.point, timeline);
                       return true;
                     });
}

}  // namespace

absl::StatusOr<std::vector<Timeline>> ListTimelines(bucket::Bucket& bucket) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> folders, bucket.Folders());
  std::vector<Timeline> timelines;
  for (const std::string& folder : folders) {
    const std::optional<TimelineName> name = ParseTimelineName(folder);
    if (!name) continue;
    Timeline timeline{folder, name->cluster, name->started_ms};
    // The order matters: a head is written before its timeline's objects, and deleted after them.
    QUORATE_RETURN_IF_ERROR(AddHead(bucket, timeline));
    QUORATE_RETURN_IF_ERROR(AddEnd(bucket, timeline));
    if (timeline.head.ok() || timeline.end) timelines.push_back(std::move(timeline));
  }
  InferAncestors(timelines);
  return timelines;
}

absl::Status ScanObjects(bucket::Bucket& bucket, const std::string& folder, uint64_t from,
                         ObjectVisitor visit) {
  return bucket.List(folder, KeysAt(folder, from), [&](const bucket::ListedObject& listed) {
    std::optional<ObjectInfo> object = ParseObjectKey(listed.key);
    if (!object) return true;
    object->size = listed.size;
    if (!object->merged) object->confirmed = Confirms(listed, object->point.time_ms());
    return visit(*std::move(object));
  });
}

absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ObjectVisitor visit, ObjectVisitor replaced) {
  // Objects that are held back, because a merged object later in the listing may replace them.
  std::deque<ObjectInfo> held;
  bool wanted = true;
  const auto pass_on = [&](size_t keep) {
    for (; wanted && held.size() > keep; held.pop_front()) wanted = visit(std::move(held.front()));
    return wanted;
  };
  QUORATE_RETURN_IF_ERROR(
      ScanObjects(bucket, ChangesFolder(timeline), from, [&](ObjectInfo object) {
        std::erase_if(held, [&](const ObjectInfo& earlier) {
          const bool covered =
              object.merged && earlier.writer == object.writer && earlier.after >= object.after;
          if (covered && wanted) wanted = replaced(earlier);
          return covered;
        });
        held.push_back(std::move(object));
        return pass_on(held.back().merged ? 0 : 2 * kMaxMergedObjects);
      }));
  pass_on(0);
  return absl::OkStatus();
}

absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ObjectVisitor visit) {
  return ScanChanges(bucket, timeline, from, visit, [](const ObjectInfo&) { return true; });
}

absl::StatusOr<std::vector<ObjectInfo>> ListSnapshots(bucket::Bucket& bucket,
                                                      const std::string& timeline) {
  std::vector<ObjectInfo> snapshots;
  QUORATE_RETURN_IF_ERROR(
      ScanObjects(bucket, SnapshotsFolder(timeline), 0, [&](ObjectInfo snapshot) {
        snapshots.push_back(std::move(snapshot));
        return true;
      }));
  return snapshots;
}

// This function and ListOutline list the changes before the snapshots. The changes after a gap are
// uploaded after their snapshot, and must not be seen without that snapshot.
absl::StatusOr<Listing> ListObjects(bucket::Bucket& bucket, const std::string& timeline,
                                    uint64_t from, const RestoreTarget& target) {
  Listing listing{timeline};
  int beyond = 0;
  QUORATE_RETURN_IF_ERROR(ScanChanges(bucket, timeline, from, [&](ObjectInfo changes) {
    beyond += target.IsSettledBy(changes.point);
    listing.changes.push_back(std::move(changes));
    return beyond < kLookAhead;
  }));
  QUORATE_ASSIGN_OR_RETURN(listing.snapshots, ListSnapshots(bucket, timeline));
  return listing;
}

absl::StatusOr<Listing> ListOutline(bucket::Bucket& bucket, const std::string& timeline) {
  Listing outline{timeline};
  QUORATE_RETURN_IF_ERROR(ScanObjects(bucket, ChangesFolder(timeline), 0, [&](ObjectInfo changes) {
    outline.AddToOutline(std::move(changes));
    return true;
  }));
  QUORATE_ASSIGN_OR_RETURN(outline.snapshots, ListSnapshots(bucket, timeline));
  return outline;
}

absl::StatusOr<std::optional<Point>> FurthestBy(bucket::Bucket& bucket, const Timeline& timeline,
                                                const Writers& writers) {
  std::optional<Point> furthest;
  const auto note = [&](const ObjectInfo& object) {
    const bool further = !furthest || object.index() > furthest->index();
    if (further && IsWrittenBy(writers, object)) furthest = object.point;
    return true;
  };
  // The last object is nearly always by one of `writers`, so try that before a full listing.
  for (const uint64_t from : {timeline.end.value_or(Point()).index(), uint64_t{0}}) {
    QUORATE_RETURN_IF_ERROR(ScanObjects(bucket, ReceiptsFolder(timeline.name), from, note));
    QUORATE_RETURN_IF_ERROR(ScanObjects(bucket, ChangesFolder(timeline.name), from, note));
    if (furthest) break;
  }
  return furthest;
}

absl::StatusOr<api::ArchiveHead> ReadHead(bucket::Bucket& bucket, const std::string& timeline) {
  namespace json = google::protobuf::util;
  const std::string key = HeadKey(timeline);
  absl::Status malformed = AlteredError(bucket, key, "it is not a valid timeline head");
  std::string text;
  QUORATE_RETURN_IF_ERROR(bucket.Get(key, [&](std::string_view bytes) {
    text.append(bytes);
    return text.size() <= kMaxHeadBytes ? absl::OkStatus() : malformed;
  }));
  api::ArchiveHead head;
  json::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  if (!json::JsonStringToMessage(text, &head, options).ok()) return malformed;
  QUORATE_RETURN_IF_ERROR(CheckFormat(bucket, key, head.format()));
  if (head.family().empty() || (!head.newest().empty() && !ParseObjectKey(head.newest()))) {
    return malformed;
  }
  return head;
}

absl::Status NoArchive(const bucket::Bucket& bucket, ClusterId cluster) {
  const std::string of_cluster =
      cluster == ClusterId{} ? "" : fmt::format(" of cluster {:x}", Raw(cluster));
  return absl::NotFoundError(fmt::format("there is no archive{} at {}; check the location",
                                         of_cluster, bucket.Describe("")));
}

absl::Status NoSuchTimeline(const bucket::Bucket& bucket, std::span<const Timeline> timelines,
                            std::string_view name) {
  std::vector<std::string> names;
  for (const Timeline& timeline : timelines) names.push_back(timeline.name);
  if (names.empty()) names.emplace_back("none");
  return absl::NotFoundError(fmt::format("there is no timeline {} at {}, which has {}",
                                         Quoted(name), bucket.Describe(""),
                                         fmt::join(names, ", ")));
}

}  // namespace quorate::archive
