#include "member/archive/uploads.h"

#include <algorithm>

#include "member/archive/catalog.h"
#include "member/objects/sealed.h"
#include "member/store/backlog.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::archive {
namespace {

constexpr size_t kFrameBytes = 1 << 20;
// A restore holds several such objects in memory.
constexpr size_t kChangesBytes = 8 << 20;

absl::Status AddHeader(objects::Sealer& sealer, const Item& item, const Point& point,
                       int64_t compact_revision) {
  api::ArchiveHeader header;
  header.set_format(kFormat);
  header.set_key(item.key);
  *header.mutable_point() = point;
  header.set_compact_revision(compact_revision);
  return sealer.Add(header.SerializeAsString());
}

// One entry can delete any number of keys, so its effect may have to span frames.
void SplitIntoFrames(api::Effects& whole, std::vector<std::string>& frames) {
  for (api::Effects::Effect& effect : *whole.mutable_effects()) {
    auto records = std::move(*effect.mutable_records());
    effect.clear_records();
    auto next = records.begin();
    do {
      api::Effects frame;
      api::Effects::Effect& part = *frame.add_effects() = effect;
      for (size_t bytes = 0; next != records.end() && bytes < kFrameBytes; ++next) {
        bytes += next->key().size() + next->value().size();
        *part.add_records() = std::move(*next);
      }
      frames.push_back(frame.SerializeAsString());
    } while (next != records.end());
  }
}

// Returns the size of `run`. Encoded Effects can be joined without parsing them.
size_t AddToFrames(api::Effects& run, std::vector<std::string>& frames) {
  const size_t bytes = run.ByteSizeLong();
  if (bytes > 4 * kFrameBytes) {
    SplitIntoFrames(run, frames);
  } else {
    if (frames.empty() || frames.back().size() >= kFrameBytes) frames.emplace_back();
    std::string& frame = frames.back();
    frame.resize(frame.size() + bytes);
    run.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(&frame[frame.size() - bytes]));
  }
  return bytes;
}

}  // namespace

absl::StatusOr<admin::v1::Snapshot> UploadSnapshot(const Archive& archive, const Moment& moment,
                                                   const Item& item) {
  objects::Bucket& bucket = *archive.bucket;
  // So that no line has data and no family.
  const absl::Status has_head = ReadHead(bucket, moment.mark.timeline()).status();
  const bool needs_head = absl::IsNotFound(has_head) || absl::IsDataLoss(has_head);
  QUORATE_RETURN_IF_ERROR(needs_head ? WriteHead(bucket, moment.mark, "") : has_head);

  objects::Sealer sealer(bucket, item.key, archive.secret);
  QUORATE_RETURN_IF_ERROR(AddHeader(sealer, item, item.point, moment.compact_revision));
  for (store::RecordRun run{.next = ""}; run.next;) {
    QUORATE_ASSIGN_OR_RETURN(
        run, store::ReadRecords(*moment.view, *run.next, kFrameBytes, store::IsArchived));
    QUORATE_RETURN_IF_ERROR(sealer.Add(run.encoded));
  }
  QUORATE_ASSIGN_OR_RETURN(const objects::Stored stored, sealer.Finish());
  if (item.first) QUORATE_RETURN_IF_ERROR(WriteHead(bucket, moment.mark, item.key));

  admin::v1::Snapshot snapshot;
  *snapshot.mutable_point() = item.point;
  snapshot.set_size(stored.size);
  snapshot.set_sha256(stored.sha256);
  snapshot.set_location(bucket.Describe(item.key));
  return snapshot;
}

absl::StatusOr<Item> UploadChanges(const Archive& archive, const Moment& moment,
                                   const Point& after) {
  std::vector<std::string> frames;
  Point last = after;
  size_t bytes = 0;
  absl::Status added;
  QUORATE_RETURN_IF_ERROR(store::ScanBacklog(*moment.view, after.index(), [&](api::Effects& run) {
    added = store::AddHistory(*moment.view, last.revision(), run);
    last = run.effects().rbegin()->point();
    return added.ok() && (bytes += AddToFrames(run, frames)) < kChangesBytes;
  }));
  QUORATE_RETURN_IF_ERROR(added);
  if (frames.empty()) return absl::DataLossError("the backlog ends before its mark");

  Item item = ChangesItem(moment.mark.timeline(), after.index(), last);
  objects::Sealer sealer(*archive.bucket, item.key, archive.secret);
  QUORATE_RETURN_IF_ERROR(AddHeader(sealer, item, after, 0));
  for (const std::string& frame : frames) QUORATE_RETURN_IF_ERROR(sealer.Add(frame));
  QUORATE_RETURN_IF_ERROR(sealer.Finish().status());
  QUORATE_RETURN_IF_ERROR(WriteHead(*archive.bucket, moment.mark, item.key));
  return item;
}

absl::StatusOr<bool> HasPassedThrough(const Moment& moment, const Point& point) {
  if (point.index() == moment.mark.released().index()) return Same(point, moment.mark.released());
  bool passed = false;
  QUORATE_RETURN_IF_ERROR(
      store::ScanBacklog(*moment.view, point.index() - 1, [&](const api::Effects& run) {
        passed = std::ranges::any_of(
            run.effects(), [&](const auto& effect) { return Same(effect.point(), point); });
        return false;
      }));
  return passed;
}

}  // namespace quorate::archive
