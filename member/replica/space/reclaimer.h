#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "member/replica/context.h"

namespace quorate::replica {

// Frees the disk space of compacted history, as etcd's defragmentation does, but automatically and
// online. With room to spare, it leaves that to the engine's background work. If the disk is nearly
// full, it reclaims at full speed, and first ends the slow readers that still use that space.
class Reclaimer {
 public:
  explicit Reclaimer(Context& context) : context_(context) {}

  void Tick();
  // Calls `done` once the space of all data that was deleted before this call is free, or with
  // ResourceExhausted if the disk has no room for the rewrite.
  void Reclaim(Done done);
  void FailAll(const absl::Status& status);
  // About how much disk space will be freed automatically.
  uint64_t ReclaimableBytes() const;

 private:
  // These three are without compression.
  uint64_t LiveBytes() const;
  uint64_t GarbageBytes() const;
  uint64_t WorthwhileBytes() const;
  void StartReclaiming();

  Context& context_;
  store::Revision reclaimed_through_ = 0;
  // Records were erased, and their space may not have been freed yet.
  bool reclaim_due_ = false;
  // Set if the last attempt ran out of disk space: the earliest time of the next attempt.
  std::optional<Instant> retry_at_;
  // The last attempt could not free data that an open view still used.
  bool pinned_ = false;
  std::vector<Done> waiting_;
  std::vector<Done> in_progress_;
};

}  // namespace quorate::replica
