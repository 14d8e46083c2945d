// QuorateOperations and QuorateBackups, on their way to the plan and back.
#pragma once

#include "operator/model/status.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Fills in the requests and backups that show no outcome yet.
void ObserveRequests(const Snapshot& snapshot, model::Observed& observed);

// Brings the status of each QuorateOperation up to date with the state. `summary` is the cluster's.
void ShowRequests(const View& view, const model::Status& summary, Store& store);

// Writes the status of a resource that names the cluster, if it has changed. A failure is logged,
// and the next pass tries again.
void ShowAttached(const kube::Kind& kind, const Json& resource, const Json& status, Store& store);

}  // namespace quorate::reconcile
