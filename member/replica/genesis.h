// The entries with which a cluster's log begins. They count as committed.
#pragma once

#include <vector>

#include "member/api/admin.pb.h"
#include "member/api/raft.pb.h"
#include "member/base/password.h"

namespace quorate::replica {

// The same on every member that is given the same voters, in whichever order.
api::LogWrite FirstEntries(std::vector<api::Member> voters);

// The founder's configuration, and then root and auth if they are asked for. They precede every
// client's entry, so the cluster is never open by accident.
absl::StatusOr<api::LogWrite> FirstEntries(const admin::v1::FoundRequest& request, int bcrypt_cost,
                                           const Salt& salt);

}  // namespace quorate::replica
