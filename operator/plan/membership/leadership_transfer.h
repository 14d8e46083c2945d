#pragma once

#include "operator/plan/views.h"

namespace quorate::plan {

// Transfers leadership to the voter that is least likely to be restarted or moved next.
Step TransferLeadership(const WithLeader& cluster);

}  // namespace quorate::plan
