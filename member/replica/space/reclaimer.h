#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "member/replica/context.h"

namespace quorate::replica {

// Frees the disk space of compacted history, as etcd's defragmentation does, but automatically and
// online. If the disk is nearly full, it first ends the slow readers that still use that space.
class Reclaimer {
 public:
  explicit Reclaimer(Context& context) : context_(context) {}

  void Tick();
  // Calls `done` once all space that was free at this call has been given back, or with
  // ResourceExhausted if the disk has no room for the rewrite.
  void Reclaim(Done done);
  void FailAll(const absl::Status& status);
  // About what will be given back without anybody's doing.
  uint64_t ReclaimableBytes() const;

 private:
  uint64_t GarbageBytes() const;
  uint64_t WorthwhileBytes() const;
  void StartReclaiming();

  Context& context_;
  store::Revision reclaimed_through_ = 0;
  // Records were erased, and their space has not been given back.
  bool reclaim_due_ = false;
  // The last attempt found no room, and the next is not due before this.
  std::optional<Instant> retry_at_;
  // The last attempt left what a view held.
  bool pinned_ = false;
  std::vector<Done> waiting_;
  std::vector<Done> in_progress_;
};

}  // namespace quorate::replica
