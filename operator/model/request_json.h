// QuorateOperations and QuorateBackups as Kubernetes stores them.
#pragma once

#include "operator/model/json.h"
#include "operator/model/request.h"

namespace quorate::model {

// Whether the status of a QuorateOperation or a QuorateBackup shows how it ended.
bool ShowsOutcome(const Json& resource);

// Fails on what the CRD's schema would have refused, and on a resource that Velero has restored.
absl::StatusOr<Request> ReadRequest(const Json& resource);

// A status with only a phase and a message, for a QuorateOperation or a QuorateBackup. Ready is
// true in the phase Succeeded.
Json WritePhase(std::string_view phase, std::string_view reason, const std::string& message,
                const Json& resource, Time now);

// The status of a QuorateOperation. While it runs, its message is `waiting_for`.
Json WriteRequestStatus(const RequestRecord& record, const std::string& waiting_for,
                        const Json& resource, Time now);

// Nothing unless the QuorateBackup has its snapshot.
std::optional<TakenBackup> ReadTakenBackup(const Json& resource);
// The part of its status that says whether the snapshot has expired.
Json WriteBackupPhase(const TakenBackup& backup, const Json& resource, Time now);

// The status of a QuorateBackup that has succeeded.
Json WriteBackupStatus(const ArchivedSnapshot& snapshot, ClusterId cluster_id, const Json& resource,
                       Time now);

// Parts of the state and of specs. The readers throw.
Json WriteRequestRecord(const RequestRecord& record);
RequestRecord ReadRequestRecord(const Json& json);
RestorePoint ReadRestorePoint(const Json& json);

// The fields of a QuorateOperation's status that say who created it. There is none unless
// the name is `verified`.
Json WriteRequester(const Json& resource, bool verified);

}  // namespace quorate::model
