// What `history` shows. No I/O.
#pragma once

#include <string>

#include "operator/plugin/text.h"

namespace quorate::plugin {

// The operator's own operations, the QuorateOperations and the QuorateBackups in one list, oldest
// first. It is the output of `history -o json`.
Json HistoryJson(const Json& resource, const Json& operations, const Json& backups);

std::string HistoryText(const Json& history);

// Whether a QuorateOperation or a QuorateBackup failed without changing anything.
bool WasRefused(const Json& resource);

// One step of either kind of operation, on one line.
std::string StepText(const Json& step);

// Describes the snapshot of a QuorateBackup that succeeded.
std::string SnapshotText(const Json& status);

}  // namespace quorate::plugin
