// The entries with which a cluster's log begins. They count as committed.
#pragma once

#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/api/raft.pb.h"
#include "member/common/base/password.h"
#include "member/engine/engine.h"

namespace quorate::replica {

// The same on every member that is given the same voters, in whichever order.
api::LogWrite FirstEntries(std::vector<api::Member> voters);

// The founder's configuration, and then root and auth if they are asked for. They precede every
// client's entry, so the cluster is never open by accident. Over old data, they first clear away
// its root and its choice of auth.
absl::StatusOr<api::LogWrite> FirstEntries(const admin::v1::FoundRequest& request, int bcrypt_cost,
                                           const Salt& salt, bool over_old_data = false);

// Makes the old data in `engine` stand for the first entry of `log`, which is taken out of it. A
// member that joins later then gets the data in a snapshot.
absl::Status MakeStateCoverFirstEntry(engine::Engine& engine, int64_t revision,
                                      int64_t compact_revision, api::LogWrite& log);

}  // namespace quorate::replica
