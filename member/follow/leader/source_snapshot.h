// Reads a snapshot of a live source, which has all that the source had at the call.
#pragma once

#include "member/follow/leader/copier.h"

namespace quorate::follow {

Fetch<SourceState> ReadState(Leading& leading, uint64_t source_id);

// The records of users, roles and auth settings. etcd gives password hashes in no other way.
Fetch<api::SourceChanges> ReadAccess(Leading& leading);

}  // namespace quorate::follow
