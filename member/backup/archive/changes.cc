#include "member/backup/archive/changes.h"

#include <fmt/format.h>

#include <deque>
#include <future>

namespace quorate::archive {
namespace {

// Unmerged changes are many small objects, whose round trips would add up.
constexpr size_t kObjectsInFlight = 6;
// A large object keeps the connection busy by itself, and takes memory.
constexpr uint64_t kBytesInFlight = 16 << 20;

}  // namespace

absl::StatusOr<DownloadedChanges> Download(const Archive& archive, const ObjectInfo& object) {
  DownloadedChanges changes;
  QUORATE_RETURN_IF_ERROR(ReadFrames(archive, object, changes.header, [&](std::string_view frame) {
    changes.frames.emplace_back(frame);
    return absl::OkStatus();
  }));
  return changes;
}

absl::Status DownloadEach(
    const Archive& archive, std::span<const ObjectInfo> objects,
    absl::FunctionRef<absl::Status(const ObjectInfo&, const absl::StatusOr<DownloadedChanges>&)>
        take) {
  std::deque<std::future<absl::StatusOr<DownloadedChanges>>> in_flight;
  auto next = objects.begin();
  uint64_t bytes = 0;
  for (const ObjectInfo& object : objects) {
    for (; next != objects.end() && in_flight.size() < kObjectsInFlight && bytes < kBytesInFlight;
         ++next) {
      bytes += next->size;
      in_flight.push_back(
          std::async(std::launch::async, Download, std::cref(archive), std::cref(*next)));
    }
    const absl::StatusOr<DownloadedChanges> changes = in_flight.front().get();
    in_flight.pop_front();
    bytes -= object.size;
    QUORATE_RETURN_IF_ERROR(take(object, changes));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ReadEffectsAfter(const Archive& archive, const ObjectInfo& object,
                                      const DownloadedChanges& changes, const Point& reached,
                                      absl::FunctionRef<absl::Status(api::Effects&)> take) {
  bool linked = SamePoint(changes.header.point(), reached);
  api::Effects frame;
  for (const std::string& bytes : changes.frames) {
    QUORATE_RETURN_IF_ERROR(ParseFrame(archive, object, bytes, frame));
    auto& effects = *frame.mutable_effects();
    int known = 0;
    for (; known < effects.size() && effects[known].point().index() <= reached.index(); ++known) {
      linked = linked || SamePoint(effects[known].point(), reached);
    }
    effects.DeleteSubrange(0, known);
    if (effects.empty()) continue;
    if (!linked) return false;
    QUORATE_RETURN_IF_ERROR(take(frame));
  }
  return linked;
}

absl::Status TwoWritersError(const bucket::Bucket& bucket, const ObjectInfo& object,
                             int64_t last_shared) {
  return absl::DataLossError(fmt::format(
      "{} does not continue the history before it, so two clusters have written to this timeline; "
      "restore revision {} or an earlier one, or a timeline that branched from this one, or move "
      "away the objects whose names end in the unwanted writer's id",
      bucket.Describe(object.key), last_shared));
}

}  // namespace quorate::archive
