// A QuorateOperation whose status shows that it has begun, but whose record was lost with the
// state. It must not begin again: a second Restore would discard the writes that were acknowledged
// since.
#pragma once

#include "operator/model/json.h"
#include "operator/model/observed.h"

namespace quorate::model {

// The resource must show no outcome.
bool IsLostRequest(const Json& resource, const Observed& observed);
// The lost request's status. It becomes Failed once there is a state again, because the state tells
// what has become of the cluster.
Json WriteLostRequestStatus(const Json& resource, const Observed& observed);

}  // namespace quorate::model
