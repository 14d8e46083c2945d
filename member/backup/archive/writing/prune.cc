#include "member/backup/archive/writing/prune.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/writing/batch_deleter.h"

namespace quorate::archive {
namespace {

// Without a head, the timeline's family is unknown, so any other timeline counts.
absl::Status CheckNotLast(const bucket::Bucket& bucket, const Timeline& pruned,
                          const std::vector<Timeline>& timelines) {
  const auto remains = [&](const Timeline& other) {
    return &other != &pruned && other.end && (!pruned.head.ok() || other.family == pruned.family);
  };
  if (!pruned.end || std::ranges::any_of(timelines, remains)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("{} is the only backup of its data, so it is kept; to delete that data "
                  "permanently, delete the folder with the bucket's own tools",
                  bucket.Describe(pruned.name)));
}

// Watches for new objects. The times in object names prove nothing, because either clock may be
// wrong.
absl::Status CheckNoWriter(bucket::Bucket& bucket, const Timeline& pruned, const Clock& clock,
                           const Progress& progress) {
  const uint64_t next = pruned.end.value_or(Point()).index() + 1;
  for (const Instant start = clock.Now();;) {
    bool written = false;
    QUORATE_RETURN_IF_ERROR(
        ScanObjects(bucket, ChangesFolder(pruned.name), next, [&](const ObjectInfo&) {
          written = true;
          return false;
        }));
    if (written) {
      return absl::FailedPreconditionError(
          fmt::format("a cluster still writes to {}, so it is kept; stop that cluster first",
                      bucket.Describe(pruned.name)));
    }
    const uint64_t waited_ms = Milliseconds(clock.Now() - start);
    if (waited_ms >= kLongestSilenceMs) return absl::OkStatus();
    QUORATE_RETURN_IF_ERROR(progress(waited_ms, kLongestSilenceMs));
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

}  // namespace

absl::StatusOr<uint64_t> Prune(bucket::Bucket& bucket, const std::string& name, const Clock& clock,
                               const Progress& progress) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<Timeline> timelines, ListTimelines(bucket));
  const Timeline* pruned = FindTimeline(timelines, name);
  if (pruned == nullptr) return NoSuchTimeline(bucket, timelines, name);
  if (absl::IsFailedPrecondition(pruned->head)) return pruned->head;
  QUORATE_RETURN_IF_ERROR(CheckNotLast(bucket, *pruned, timelines));
  QUORATE_RETURN_IF_ERROR(CheckNoWriter(bucket, *pruned, clock, progress));

  // With this order, a partly deleted timeline is always refused as incomplete, and is never
  // mistaken for a complete one.
  BatchDeleter deleter(bucket);
  for (const std::string& folder :
       {SnapshotsFolder(name), ChangesFolder(name), ReceiptsFolder(name)}) {
    QUORATE_RETURN_IF_ERROR(ScanObjects(
        bucket, folder, 0, [&](ObjectInfo object) { return deleter.Add(std::move(object.key)); }));
    QUORATE_RETURN_IF_ERROR(deleter.Finish());
  }
  deleter.Add(HeadKey(name));
  QUORATE_RETURN_IF_ERROR(deleter.Finish());
  return deleter.count();
}

}  // namespace quorate::archive
