#pragma once

#include <deque>
#include <utility>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// On the leader, proposes the compactions that Options::auto_compaction asks for.
class AutoCompactor {
 public:
  AutoCompactor(Context& context, Proposals& proposals)
      : context_(context), proposals_(proposals) {}

  void Tick();

 private:
  store::Revision PeriodicTarget(Duration retention);
  void Compact(store::Revision revision, Duration pause);

  Context& context_;
  Proposals& proposals_;
  // The store's revision at regular intervals, oldest first.
  std::deque<std::pair<Instant, store::Revision>> samples_;
  Instant next_compaction_;
};

}  // namespace quorate::replica
