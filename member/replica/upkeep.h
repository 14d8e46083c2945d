#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// Keeps the store small: the leader compacts old history, if it is asked to, and each member gives
// back the disk space that a compaction has freed.
class Upkeep {
 public:
  Upkeep(Context& context, Proposals& proposals) : context_(context), proposals_(proposals) {}

  void Tick();
  // Calls `done` once all space that was free at this call has been given back.
  void Reclaim(Done done);
  void FailAll(const absl::Status& status);

 private:
  store::Revision PeriodicTarget(Duration retention);
  void Compact(store::Revision revision, Duration pause);
  void StartReclaiming();

  Context& context_;
  Proposals& proposals_;
  // The revision at regular times, oldest first.
  std::deque<std::pair<Instant, store::Revision>> samples_;
  Instant next_compaction_;
  store::Revision reclaimed_through_ = 0;
  std::vector<Done> waiting_;
  std::vector<Done> being_served_;
};

}  // namespace quorate::replica
