// What a restore in place adds to a recovery. The old cluster is still there, and may have clients:
//
//   - It takes writes until the point is found, and none from then on. So no write is acknowledged
//     during the copy and then discarded.
//   - A restore that does not get on is given up, so that none strikes when it is no longer
//   expected.
#pragma once

#include <optional>

#include "operator/plan/facts.h"

namespace quorate::plan {

// The Restore under way, or null.
const TakenRequest* RunningRestore(const State& state);

Step BeginRestore(const Observed& observed, const Request& request);

// The rest need a restore that is under way and has not made the switch.

// Ends the restore if it is unwanted, unsafe or stalled. `next` is what it would do otherwise.
std::optional<Step> AbandonRestoreIfDue(const Observed& observed, const Step& next);

// Saves what the deadline depends on, if that has changed.
std::optional<Step> RecordRestoreProgress(const Observed& observed);

// The next step for a founder that is blank, and is not copying.
Step CopyForRestore(const Observed& observed, const Report& seed_member);

// Records in `state` that the restore has come this far.
void ReachStage(State& state, RestoreStage stage, Time now);

}  // namespace quorate::plan
