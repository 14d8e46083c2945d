#include "member/backup/archive/writing/merge.h"

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/backup/archive/writing/batch_deleter.h"
#include "member/backup/archive/writing/uploads.h"

namespace quorate::archive {
namespace {

// Merging a larger object would cost more in reading and writing than it saves in requests.
constexpr uint64_t kSmallBytes = 1 << 20;

// A shorter run continues even if `confirmed` changes. Otherwise a bucket whose clock confirms
// every second object would prevent all merging.
constexpr size_t kMinRunToSplit = 20;

bool IsMergeable(const ObjectInfo& object) { return !object.merged && object.size < kSmallBytes; }

// The merged object's name must still show the writer, every clock jump, and whether the bucket's
// clock confirmed the times.
bool Extends(const std::vector<ObjectInfo>& run, const ObjectInfo& next) {
  const ObjectInfo& last = run.back();
  const bool overlaps = run.front().after <= next.after && next.after < last.index();
  const bool follows =
      next.after == last.index() && IsSteadyStep(last.point.time_ms(), next.since_ms);
  const bool alike = next.confirmed == last.confirmed || run.size() < kMinRunToSplit;
  return IsMergeable(next) && alike && next.writer == last.writer && (overlaps || follows);
}

// Returns the first complete run, or an empty one if there is none.
absl::StatusOr<std::vector<ObjectInfo>> FindRun(bucket::Bucket& bucket, const std::string& timeline,
                                                uint64_t until, MergeResult& merge) {
  std::vector<ObjectInfo> run;
  bool complete = false;
  QUORATE_RETURN_IF_ERROR(ScanChanges(bucket, timeline, merge.through + 1, [&](ObjectInfo object) {
    if (object.index() > until) return false;
    if (!run.empty() && !Extends(run, object)) {
      if ((complete = run.size() > 1)) return false;
      merge.through = run.back().index();
      run.clear();
    }
    if (!IsMergeable(object)) {
      merge.through = object.index();
      return true;
    }
    run.push_back(std::move(object));
    complete = run.size() == kMaxMergedObjects;
    return !complete;
  }));
  if (complete) return run;
  merge.waiting = run.size();
  return std::vector<ObjectInfo>();
}

// Shortens `run` to the objects that were read, and returns the point that they follow. Stops at an
// object that is missing or has an earlier encryption key. If that object is the first of the run,
// later merges skip it.
absl::StatusOr<Point> ReadRun(const Archive& archive, std::vector<ObjectInfo>& run,
                              ChangesBuilder& builder, MergeResult& merge) {
  Point start;
  size_t read = 0;
  for (; read < run.size() && builder.bytes() < kChangesBytes; ++read) {
    const ObjectInfo& object = run[read];
    const absl::StatusOr<DownloadedChanges> changes = Download(archive, object);
    if (absl::IsDataLoss(changes.status())) merge.damage = Message(changes.status());
    if (!merge.damage.empty() || absl::IsNotFound(changes.status()) ||
        absl::IsFailedPrecondition(changes.status())) {
      break;
    }
    QUORATE_RETURN_IF_ERROR(changes.status());
    if (read == 0) start = changes->header.point();
    QUORATE_ASSIGN_OR_RETURN(
        const bool continues,
        ReadEffectsAfter(archive, object, *changes, read == 0 ? start : run[read - 1].point,
                         [&](auto& frame) {
                           builder.Add(frame);
                           return absl::OkStatus();
                         }));
    if (continues) continue;
    merge.conflict = Message(TwoWritersError(*archive.bucket, object, start.revision()));
    break;
  }
  const bool faulty = !merge.damage.empty() || !merge.conflict.empty();
  merge.through = run[faulty || read == 0 ? read : read - 1].index();
  run.resize(faulty ? 0 : read);
  return start;
}

}  // namespace

absl::StatusOr<MergeResult> MergeNext(const Archive& archive, const std::string& timeline,
                                      uint64_t after, uint64_t until) {
  bucket::Bucket& bucket = *archive.bucket;
  MergeResult merge{after};
  QUORATE_ASSIGN_OR_RETURN(std::vector<ObjectInfo> run, FindRun(bucket, timeline, until, merge));
  if (run.empty()) return merge;
  ChangesBuilder builder;
  QUORATE_ASSIGN_OR_RETURN(const Point start, ReadRun(archive, run, builder, merge));
  if (run.size() < 2) return merge;

  ObjectInfo merged = run.front();
  merged.point = run.back().point;
  merged.merged = true;
  merged.confirmed = run.front().confirmed && run.back().confirmed;
  QUORATE_RETURN_IF_ERROR(builder.Store(archive, ChangesObject(timeline, merged), start).status());
  BatchDeleter deleter(bucket);
  for (ObjectInfo& object : run) deleter.Add(std::move(object.key));
  if (deleter.Finish().ok()) QUORATE_RETURN_IF_ERROR(DropOldReceipts(bucket, timeline, deleter));
  merge.deletion = deleter.Finish();
  return merge;
}

}  // namespace quorate::archive
