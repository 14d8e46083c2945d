// Puts a member's state into the archive. Nothing is ever overwritten. Every call blocks, and any
// thread may make it.
#pragma once

#include <span>

#include "member/backup/archive/layout.h"
#include "member/common/api/archive.pb.h"
#include "member/engine/engine.h"

namespace quorate::archive {

// A store at one moment.
struct Moment {
  std::shared_ptr<const engine::Reader> view;
  api::ArchiveMark mark;
  int64_t compact_revision = 0;
};

// Zero for a timeline of format 1, which members that read no newer one may still have to go on
// with.
inline uint64_t WriterOf(const api::ArchiveMark& mark) {
  return mark.writers().empty() ? 0 : mark.writers(0).id();
}

absl::Status WriteHead(bucket::Bucket& bucket, const api::ArchiveMark& mark);

// `item` must be at the mark's head.
absl::StatusOr<admin::v1::Snapshot> UploadSnapshot(const Archive& archive, const Moment& moment,
                                                   const Item& item);

// Ships effects that follow `after`, of which there must be one: all, or as many as one object
// should hold.
absl::StatusOr<Item> UploadChanges(const Archive& archive, const Moment& moment,
                                   const Point& after);

// Of the frames in an object of changes. A restore holds several such objects in memory.
inline constexpr size_t kChangesBytes = 8 << 20;

// Collects the frames of an object of changes.
class ChangesBuilder {
 public:
  void Add(api::Effects& run);
  size_t bytes() const { return bytes_; }
  // `item` names the object, whose effects follow the point `after`.
  absl::Status Store(const Archive& archive, const Item& item, const Point& after) const;

 private:
  std::vector<std::string> frames_;
  size_t bytes_ = 0;
};

}  // namespace quorate::archive
