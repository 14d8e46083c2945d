// Authorisation and consistency for clients' requests. read.cc and write.cc have the two paths.
//
// A member's state may lag behind the cluster. So the member catches up before it rejects a write
// or serves a linearizable read. Every member checks a write again when it applies the write.
#pragma once

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"
#include "member/store/principal.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::requests {

enum class Consistency { kLinearizable, kSerializable };

// Whether a read needs a ReadIndex first. Even a serializable read does if the caller's token is
// newer than this member's state.
bool MustCatchUp(const replica::Replica& replica, const api::Caller& caller,
                 Consistency consistency);
// What the caller may do, according to the local state. This counts as a use of the caller's token.
absl::StatusOr<store::Principal> Identify(replica::Replica& replica, const api::Caller& caller);

// Brings the store up to date as `consistency` requires, and replies with the caller's permissions.
// Read the store, and use the principal, only during the reply.
void Read(replica::Replica& replica, api::Caller caller, Consistency consistency,
          Reply<store::Principal> reply);

// Like Read, for a reply that may be slow or build a large response. It uses the admission queue.
void ReadWhenAdmitted(replica::Replica& replica, api::Caller caller, Consistency consistency,
                      Reply<store::Principal> reply);

// Whether checking the caller's access to a lease may be slow, and so needs the admission queue.
bool IsExpensiveToAuthorize(const replica::Replica& replica, const api::Caller& caller);

// Succeeds if the caller is root. It uses this member's own state, and so needs no quorum.
void RequireRoot(replica::Replica& replica, api::Caller caller, Done done);

// Proposes a validated command for `caller`. A password in it is replaced by its hash first.
void Write(replica::Replica& replica, api::Caller caller, api::Command command,
           Reply<api::Result> reply);

}  // namespace quorate::requests
