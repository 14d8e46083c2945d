#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/status.h"
#include "operator/plan/views.h"

namespace quorate::plan {

// Adds backups, recoveries and imports to the status.
void ShowRecovery(const WithState& cluster, Status& status);

// The running operation. A recovery counts as one before it has a cluster to grow.
std::optional<Operation> OperationToShow(const State& state);

// The QuorateBackups whose snapshots have left the archive or are back in it, with `expired`
// updated. Only a leader that has listed the bucket can tell.
std::vector<TakenBackup> ChangedBackups(const Observed& observed);

// Why the leader cannot be asked for a snapshot now. The cluster must have a spec.backup.
std::optional<std::string> WhyNoSnapshot(const Observed& observed);

}  // namespace quorate::plan
