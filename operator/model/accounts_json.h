// QuorateUsers and QuorateRoles as Kubernetes stores them. The readers throw on what the CRDs'
// schemas would have refused.
#pragma once

#include "operator/model/accounts.h"
#include "operator/model/json.h"

namespace quorate::model {

DeclaredUser ReadUser(const Json& resource);

// Entries for the same keys add up.
Permissions ReadPermissions(const Json& resource);
DeclaredQuota ReadQuota(const Json& resource);

// The status of a QuorateUser or a QuorateRole. `secret` is empty except for a user that has one.
Json WriteAccountStatus(const Condition& ready, const std::string& secret, const Json& resource,
                        Time now);

}  // namespace quorate::model
