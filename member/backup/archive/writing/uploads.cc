#include "member/backup/archive/writing/uploads.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "member/backup/bucket/framed_object.h"
#include "member/common/base/check.h"
#include "member/store/backlog.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::archive {
namespace {

constexpr size_t kFrameBytes = 1 << 20;

uint32_t FormatFor(uint64_t writer) { return writer == 0 ? 1 : kFormat; }

absl::Status PutText(bucket::Bucket& bucket, const std::string& key, const std::string& text) {
  const std::unique_ptr<bucket::Upload> upload = bucket.Put(key);
  QUORATE_RETURN_IF_ERROR(upload->Write(text + "\n"));
  return upload->Finish();
}

absl::Status WriteReceipt(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                          const ObjectInfo& object) {
  if (WriterOf(mark) == 0) return absl::OkStatus();
  return PutText(bucket, ReceiptFor(mark.timeline(), object, WriterOf(mark)).key, object.key);
}

absl::Status AddHeader(bucket::FrameWriter& out, const ObjectInfo& object, uint64_t writer,
                       const Point& point, int64_t compact_revision) {
  api::ArchiveHeader header;
  header.set_format(FormatFor(writer));
  header.set_key(object.key);
  *header.mutable_point() = point;
  header.set_compact_revision(compact_revision);
  return out.Add(header.SerializeAsString());
}

// One entry can delete any number of keys, so its effect may have to span frames.
void SplitIntoFrames(api::Effects& run, std::vector<std::string>& frames) {
  for (api::Effects::Effect& effect : *run.mutable_effects()) {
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

// Drops the effects from the first clock jump on. Returns false if there was a jump.
bool KeepSteadyPart(uint64_t time_ms, api::Effects& run) {
  auto& effects = *run.mutable_effects();
  const auto unsteady = std::ranges::find_if(effects, [&](const api::Effects::Effect& effect) {
    const uint64_t before_ms = std::exchange(time_ms, effect.point().time_ms());
    return !IsSteadyStep(before_ms, time_ms);
  });
  const bool all_steady = unsteady == effects.end();
  effects.erase(unsteady, effects.end());
  return all_steady;
}

bool ChangesData(const api::Effects::Effect& effect) {
  return !effect.records().empty() || effect.has_compact_revision();
}

}  // namespace

// Encoded Effects can be joined without parsing them.
void ChangesBuilder::Add(api::Effects& run) {
  const size_t bytes = run.ByteSizeLong();
  bytes_ += bytes;
  if (bytes > 4 * kFrameBytes) return SplitIntoFrames(run, frames_);
  if (frames_.empty() || frames_.back().size() >= kFrameBytes) frames_.emplace_back();
  std::string& frame = frames_.back();
  frame.resize(frame.size() + bytes);
  run.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(&frame[frame.size() - bytes]));
}

absl::StatusOr<uint64_t> ChangesBuilder::Store(const Archive& archive, const ObjectInfo& object,
                                               const Point& after) const {
  bucket::FrameWriter out(*archive.bucket, object.key, archive.secret);
  QUORATE_RETURN_IF_ERROR(AddHeader(out, object, object.writer, after, 0));
  for (const std::string& frame : frames_) QUORATE_RETURN_IF_ERROR(out.Add(frame));
  QUORATE_ASSIGN_OR_RETURN(const bucket::StoredObject stored, out.Finish());
  return stored.size;
}

absl::Status WriteHead(bucket::Bucket& bucket, const api::ArchiveMark& mark) {
  api::ArchiveHead head;
  head.set_format(FormatFor(WriterOf(mark)));
  head.set_family(mark.family());
  *head.mutable_ancestors() = mark.ancestors();
  std::string text;
  QUORATE_CHECK(google::protobuf::util::MessageToJsonString(head, &text).ok(),
                "cannot encode a head as JSON: {}", mark.timeline());
  return PutText(bucket, HeadKey(mark.timeline()), text);
}

absl::StatusOr<admin::v1::Snapshot> UploadSnapshot(const Archive& archive,
                                                   const FrozenStore& frozen,
                                                   const ObjectInfo& object) {
  bucket::Bucket& bucket = *archive.bucket;
  bucket::FrameWriter out(bucket, object.key, archive.secret);
  QUORATE_RETURN_IF_ERROR(
      AddHeader(out, object, WriterOf(frozen.mark), object.point, frozen.compact_revision));
  for (store::RecordRun run{.next = ""}; run.next;) {
    QUORATE_ASSIGN_OR_RETURN(
        run, store::ReadRecords(*frozen.view, *run.next, kFrameBytes, store::IsArchived));
    QUORATE_RETURN_IF_ERROR(out.Add(run.encoded));
  }
  QUORATE_ASSIGN_OR_RETURN(const bucket::StoredObject stored, out.Finish());
  QUORATE_RETURN_IF_ERROR(WriteReceipt(bucket, frozen.mark, object));

  admin::v1::Snapshot snapshot;
  *snapshot.mutable_point() = object.point;
  snapshot.set_size(stored.size);
  snapshot.set_sha256(stored.sha256);
  snapshot.set_location(bucket.Describe(object.key));
  return snapshot;
}

absl::StatusOr<ObjectInfo> UploadChanges(const Archive& archive, const FrozenStore& frozen,
                                         const Point& after, size_t max_bytes) {
  ChangesBuilder builder;
  ObjectInfo object{.point = after, .writer = WriterOf(frozen.mark), .after = after.index()};
  bool has_data = false;
  absl::Status added;
  QUORATE_RETURN_IF_ERROR(store::ScanBacklog(*frozen.view, after.index(), [&](api::Effects& run) {
    const bool first = builder.bytes() == 0;
    if (first) object.since_ms = run.effects(0).point().time_ms();
    const bool steady = KeepSteadyPart(first ? object.since_ms : object.point.time_ms(), run);
    if (run.effects().empty()) return false;
    added = store::AddHistory(*frozen.view, object.point.revision(), run);
    if (!added.ok()) return false;
    object.point = run.effects().rbegin()->point();
    has_data = has_data || std::ranges::any_of(run.effects(), ChangesData);
    builder.Add(run);
    return steady && builder.bytes() < max_bytes;
  }));
  QUORATE_RETURN_IF_ERROR(added);
  if (builder.bytes() == 0) return absl::DataLossError("the backlog ends before its mark");

  object = ChangesObject(frozen.mark.timeline(), object);
  QUORATE_ASSIGN_OR_RETURN(object.size, builder.Store(archive, object, after));
  // An object with only heartbeats needs no receipt, because its loss loses no data.
  if (has_data) QUORATE_RETURN_IF_ERROR(WriteReceipt(*archive.bucket, frozen.mark, object));
  return object;
}

}  // namespace quorate::archive
