#pragma once

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// Keeps the store small: the leader compacts old history, if it is asked to, and each member gives
// back the disk space that a compaction has freed. If the disk is tight, that comes before the slow
// readers who still use the space.
class Compactor {
 public:
  Compactor(Context& context, Proposals& proposals) : context_(context), proposals_(proposals) {}

  void Tick();
  // Calls `done` once all space that was free at this call has been given back, or with
  // ResourceExhausted if the disk has no room for the rewrite.
  void Reclaim(Done done);
  void FailAll(const absl::Status& status);
  // About what will be given back without anybody's doing.
  uint64_t ReclaimableBytes() const;

 private:
  store::Revision PeriodicTarget(Duration retention);
  void Compact(store::Revision revision, Duration pause);
  uint64_t GarbageBytes() const;
  uint64_t WorthwhileBytes() const;
  void FollowCompactions();
  void StartReclaiming();

  Context& context_;
  Proposals& proposals_;
  // The revision at regular times, oldest first.
  std::deque<std::pair<Instant, store::Revision>> samples_;
  Instant next_compaction_;
  store::Revision reclaimed_through_ = 0;
  // Records were erased, and their space has not been given back.
  bool owed_ = false;
  // The last attempt found no room, and the next is not due before this.
  std::optional<Instant> retry_at_;
  // The last attempt left what a view held.
  bool pinned_ = false;
  std::vector<Done> waiting_;
  std::vector<Done> being_served_;
};

}  // namespace quorate::replica
