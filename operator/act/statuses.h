// Writes the statuses of the resources that name a cluster in spec.cluster.
#pragma once

#include "operator/model/status.h"
#include "operator/observe/view.h"

namespace quorate::act {

// Updates the status of each QuorateOperation from the state. `summary` is the cluster's status.
void UpdateRequestStatuses(const observe::View& view, const model::Status& summary,
                           io::ObjectClient& client);

// Updates the status of each QuorateUser, QuorateRole and QuorateQuota.
void UpdateAccountStatuses(const observe::View& view, io::ObjectClient& client);

// Writes `status` if it differs from the resource's. A failure is logged, and the next pass
// retries.
void UpdateStatusOf(const kube::Kind& kind, const kube::Json& resource, const kube::Json& status,
                    io::ObjectClient& client);

}  // namespace quorate::act
