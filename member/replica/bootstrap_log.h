// The entries with which a cluster's log begins. They count as committed.
#pragma once

#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/api/raft.pb.h"
#include "member/common/base/password.h"
#include "member/engine/engine.h"

namespace quorate::replica {

// The result is the same on every member that is given the same voters, in any order.
api::LogWrite FirstEntries(std::vector<api::Member> voters);

// The seed member's configuration, followed by the root user and auth if they are requested. These
// entries precede all clients' entries, so the cluster is never open by accident. With
// `over_old_data`, they first disable auth and delete the old root user.
absl::StatusOr<api::LogWrite> FirstEntries(const admin::v1::FoundRequest& request, int bcrypt_cost,
                                           const Salt& salt, bool over_old_data = false);

// Marks the restored data in `engine` as the result of the first entry of `log`, and removes that
// entry from `log`. A member that joins later then needs a snapshot, and so gets the data.
absl::Status MakeStateCoverFirstEntry(engine::Engine& engine, int64_t revision,
                                      int64_t compact_revision, api::LogWrite& log);

}  // namespace quorate::replica
