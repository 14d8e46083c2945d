// Writes snapshots, changes and heads to the archive. Nothing is ever overwritten. Every call
// blocks, and is thread-safe.
#pragma once

#include <span>

#include "member/backup/archive/layout.h"
#include "member/common/api/archive.pb.h"
#include "member/engine/engine.h"

namespace quorate::archive {

// The usual size of the frames in one object of changes. A restore holds several such objects in
// memory.
inline constexpr size_t kChangesBytes = 8 << 20;

// A consistent view of a store, which a worker thread can read.
struct FrozenStore {
  std::shared_ptr<const engine::Reader> view;
  api::ArchiveMark mark;
  int64_t compact_revision = 0;
};

// Zero for a timeline of format 1. A cluster keeps writing format 1 while any member cannot read a
// newer format.
inline uint64_t WriterOf(const api::ArchiveMark& mark) {
  return mark.writers().empty() ? 0 : mark.writers(0).id();
}

absl::Status WriteHead(bucket::Bucket& bucket, const api::ArchiveMark& mark);

// `object` must be at the mark's head.
absl::StatusOr<admin::v1::Snapshot> UploadSnapshot(const Archive& archive,
                                                   const FrozenStore& frozen,
                                                   const ObjectInfo& object);

// Uploads the effects that follow `after`, or about `max_bytes` of them. There must be at least
// one.
absl::StatusOr<ObjectInfo> UploadChanges(const Archive& archive, const FrozenStore& frozen,
                                         const Point& after, size_t max_bytes = kChangesBytes);

// Collects the frames of an object of changes.
class ChangesBuilder {
 public:
  void Add(api::Effects& run);
  size_t bytes() const { return bytes_; }
  // Uploads the frames as `object`. Their effects follow the point `after`. Returns the size.
  absl::StatusOr<uint64_t> Store(const Archive& archive, const ObjectInfo& object,
                                 const Point& after) const;

 private:
  std::vector<std::string> frames_;
  size_t bytes_ = 0;
};

}  // namespace quorate::archive
