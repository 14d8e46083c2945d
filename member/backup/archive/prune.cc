#include "member/backup/archive/prune.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/deletion.h"
#include "member/backup/archive/route.h"

namespace quorate::archive {
namespace {

// Without a head, the timeline's family is unknown, so any other timeline counts.
absl::Status CheckNotLast(const bucket::Bucket& bucket, const Timeline& doomed,
                          const std::vector<Timeline>& timelines) {
  const auto remains = [&](const Timeline& other) {
    return &other != &doomed && other.end && (!doomed.head.ok() || other.family == doomed.family);
  };
  if (!doomed.end || std::ranges::any_of(timelines, remains)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("{} is the only backup of its data, so it is kept; to delete that data permanently, delete the folder with the bucket's own tools",
                  bucket.Describe(doomed.name)));
}

// Watches for new objects. The times in object names prove nothing, because either clock may be
// wrong.
absl::Status CheckSilent(bucket::Bucket& bucket, const Timeline& doomed, const Clock& clock,
                         const Progress& progress) {
  const uint64_t next = doomed.end.value_or(Point()).index() + 1;
  for (const Instant start = clock.Now();;) {
    bool written = false;
    QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ChangesFolder(doomed.name), next, [&](const Item&) {
      written = true;
      return false;
    }));
    if (written) {
      return absl::FailedPreconditionError(
          fmt::format("a cluster still writes to {}, so it is kept; stop that cluster first",
                      bucket.Describe(doomed.name)));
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
  const Timeline* doomed = FindTimeline(timelines, name);
  if (doomed == nullptr) return NoSuchTimeline(bucket, timelines, name);
  if (absl::IsFailedPrecondition(doomed->head)) return doomed->head;
  QUORATE_RETURN_IF_ERROR(CheckNotLast(bucket, *doomed, timelines));
  QUORATE_RETURN_IF_ERROR(CheckSilent(bucket, *doomed, clock, progress));

  // With this order, a partly deleted timeline is always refused as incomplete, and is never
  // mistaken for a complete one.
  Deletion deletion(bucket);
  for (const std::string& folder :
       {SnapshotsFolder(name), ChangesFolder(name), ReceiptsFolder(name)}) {
    QUORATE_RETURN_IF_ERROR(
        ScanItems(bucket, folder, 0, [&](Item item) { return deletion.Add(std::move(item.key)); }));
    QUORATE_RETURN_IF_ERROR(deletion.Finish());
  }
  deletion.Add(HeadKey(name));
  QUORATE_RETURN_IF_ERROR(deletion.Finish());
  return deletion.count();
}

}  // namespace quorate::archive
