// What a restore in place adds to a recovery. The old cluster is still there, and may have clients:
//
//   - It takes writes until the point is found, and none from then on. So no write is acknowledged
//     during the copy and then discarded.
//   - A restore that makes no progress is abandoned, so that it cannot take effect much later,
//     when nobody expects it.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

// The running Restore, or null.
const RequestRecord* RunningRestore(const State& state);

// A restore is about to retire the members, so until then they are only repaired.
bool IsBeingRestored(const WithState& cluster);

Step BeginRestore(const WithState& cluster, const Request& request);

// These need a running restore that has not switched to the new cluster yet.

// Ends the restore if it is unwanted, unsafe or stalled. `next` is its next step otherwise.
std::optional<Step> AbandonRestoreIfDue(const WithState& cluster, const Step& next);

// Saves what the deadline depends on, if that has changed.
std::optional<Step> RecordRestoreProgress(const WithState& cluster);

// The next step for a seed member that is blank, and is not copying.
Step CopyForRestore(const WithState& cluster, const Report& seed_member);

// Records in `state` that the restore has come this far.
void ReachStage(State& state, RestoreStage stage, Time now);

// ---- Rules

std::optional<Step> ResumeWrites(const WithState& cluster);

}  // namespace quorate::plan
