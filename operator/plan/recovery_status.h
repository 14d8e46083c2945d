#pragma once

#include <optional>
#include <string>

#include "operator/model/status.h"
#include "operator/plan/facts.h"

namespace quorate::plan {

// Adds what there is to show of backups, recoveries and imports. The observation needs a state.
void ShowRecovery(const Observed& observed, Status& status);

// The operation under way. A recovery counts as one before it has a cluster to grow.
std::optional<Operation> OperationToShow(const State& state);

// The QuorateBackups whose snapshots have left the archive or are back in it, as they now stand.
// Only a leader that has listed the bucket can tell.
std::vector<TakenBackup> ChangedBackups(const Observed& observed);

// Why the leader cannot be asked for a snapshot now. The cluster must have a spec.backup.
std::optional<std::string> WhyNoSnapshot(const Observed& observed);

}  // namespace quorate::plan
