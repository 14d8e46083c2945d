#include "member/backup/archive/catalog.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <deque>

#include "member/backup/archive/frames.h"

namespace quorate::archive {
namespace {

constexpr size_t kMaxHeadBytes = 64 << 10;
// How many objects to list past the target, to find another writer's objects that overlap it.
constexpr int kLookAhead = 1000;

bool Confirms(const bucket::Listed& object, uint64_t time_ms) {
  const uint64_t stored_by_ms = object.stored_ms + 1000;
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
    if (const auto newest = ParseItem(head->newest()))
      timeline.promise = {newest->point, newest->key};
  }
  return absl::OkStatus();
}

absl::Status AddEnd(bucket::Bucket& bucket, Timeline& timeline) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<Item> snapshots, ListSnapshots(bucket, timeline.name));
  if (!snapshots.empty()) {
    timeline.written_ms = snapshots.back().taken_ms;
    NoteEnd(snapshots.back().point, timeline);
  }
  const auto reached = [&] { return timeline.end ? timeline.end->index() : 0; };
  QUORATE_RETURN_IF_ERROR(
      ScanItems(bucket, ReceiptsFolder(timeline.name), reached(), [&](const Item& receipt) {
        timeline.promise = {receipt.point, KeysAt(ChangesFolder(timeline.name), receipt.index()) +
                                               "* or a snapshot at that index"};
        return true;
      }));
  if (!timeline.promise.key.empty()) NoteEnd(timeline.promise.point, timeline);
  return ScanItems(bucket, ChangesFolder(timeline.name), reached(), [&](const Item& changes) {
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

absl::Status ScanItems(bucket::Bucket& bucket, const std::string& folder, uint64_t from,
                       ItemVisitor visit) {
  return bucket.List(folder, KeysAt(folder, from), [&](const bucket::Listed& object) {
    std::optional<Item> item = ParseItem(object.key);
    if (!item) return true;
    item->size = object.size;
    if (!item->merged) item->confirmed = Confirms(object, item->point.time_ms());
    return visit(*std::move(item));
  });
}

absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ItemVisitor visit, ItemVisitor replaced) {
  // Objects that are held back, because a merged object later in the listing may replace them.
  std::deque<Item> held;
  bool wanted = true;
  const auto pass_on = [&](size_t keep) {
    for (; wanted && held.size() > keep; held.pop_front()) wanted = visit(std::move(held.front()));
    return wanted;
  };
  QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ChangesFolder(timeline), from, [&](Item item) {
    std::erase_if(held, [&](const Item& earlier) {
      const bool covered =
          item.merged && earlier.writer == item.writer && earlier.after >= item.after;
      if (covered && wanted) wanted = replaced(earlier);
      return covered;
    });
    held.push_back(std::move(item));
    return pass_on(held.back().merged ? 0 : 2 * kMostMerged);
  }));
  pass_on(0);
  return absl::OkStatus();
}

absl::Status ScanChanges(bucket::Bucket& bucket, const std::string& timeline, uint64_t from,
                         ItemVisitor visit) {
  return ScanChanges(bucket, timeline, from, visit, [](const Item&) { return true; });
}

absl::StatusOr<std::vector<Item>> ListSnapshots(bucket::Bucket& bucket,
                                                const std::string& timeline) {
  std::vector<Item> snapshots;
  QUORATE_RETURN_IF_ERROR(ScanItems(bucket, SnapshotsFolder(timeline), 0, [&](Item snapshot) {
    snapshots.push_back(std::move(snapshot));
    return true;
  }));
  return snapshots;
}

// This function and ListOutline list the changes before the snapshots. The changes after a gap are
// uploaded after their snapshot, and must not be seen without that snapshot.
absl::StatusOr<Contents> ListContents(bucket::Bucket& bucket, const std::string& timeline,
                                      uint64_t from, const Goal& goal) {
  Contents contents{timeline};
  int beyond = 0;
  QUORATE_RETURN_IF_ERROR(ScanChanges(bucket, timeline, from, [&](Item changes) {
    beyond += goal.IsSettledBy(changes.point);
    contents.changes.push_back(std::move(changes));
    return beyond < kLookAhead;
  }));
  QUORATE_ASSIGN_OR_RETURN(contents.snapshots, ListSnapshots(bucket, timeline));
  return contents;
}

absl::StatusOr<Contents> ListOutline(bucket::Bucket& bucket, const std::string& timeline) {
  Contents outline{timeline};
  QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ChangesFolder(timeline), 0, [&](Item changes) {
    outline.AddToOutline(std::move(changes));
    return true;
  }));
  QUORATE_ASSIGN_OR_RETURN(outline.snapshots, ListSnapshots(bucket, timeline));
  return outline;
}

absl::StatusOr<std::optional<Point>> FurthestBy(bucket::Bucket& bucket, const Timeline& timeline,
                                                const Writers& writers) {
  std::optional<Point> furthest;
  const auto note = [&](const Item& item) {
    const bool further = !furthest || item.index() > furthest->index();
    if (further && IsWrittenBy(writers, item)) furthest = item.point;
    return true;
  };
  // The last object is nearly always by one of `writers`, so try that before a full listing.
  for (const uint64_t from : {timeline.end.value_or(Point()).index(), uint64_t{0}}) {
    QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ReceiptsFolder(timeline.name), from, note));
    QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ChangesFolder(timeline.name), from, note));
    if (furthest) break;
  }
  return furthest;
}

absl::StatusOr<api::ArchiveHead> ReadHead(bucket::Bucket& bucket, const std::string& timeline) {
  namespace json = google::protobuf::util;
  const std::string key = HeadKey(timeline);
  absl::Status malformed = Altered(bucket, key, "it is not a valid timeline head");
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
  if (head.family().empty() || (!head.newest().empty() && !ParseItem(head.newest()))) {
    return malformed;
  }
  return head;
}

}  // namespace quorate::archive
