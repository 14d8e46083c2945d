#pragma once

#include "member/follow/leader/fence.h"

namespace quorate::follow {

// Carries out the promotions that are asked for. Each step is in the replicated state before its
// effect on the source, so a new leader finishes or aborts what the old one began:
//
//   STANDBY   check for stragglers, prove the copy, and commit the intent
//   FENCING   fence the source, wait for its last state, and commit the promotion or the abort
//   ABORTING  lift the fence, and commit that
class Promoter {
 public:
  Promoter(Leading& leading, Mirror& mirror)
      : leading_(leading), context_(leading.context), mirror_(mirror) {}

  // Neither ends.
  Step Decide();
  Step LiftAbortedFences();

 private:
  const Promotion& promotion() const { return context_.state().promotion(); }

  Step Prepare(uint64_t id);
  Step AwaitRevision(Revision revision);
  Step CheckNoStragglers();
  absl::Status NameStragglers();
  Step CutOver(uint64_t id);
  Step TryToCutOver(uint64_t id);
  Step Force(uint64_t id);

  Leading& leading_;
  Context& context_;
  Mirror& mirror_;
};

}  // namespace quorate::follow
