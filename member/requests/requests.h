// Clients' requests to a replica: who may make them, and how fresh a state they must see.
//
// A member's own state may lag the cluster. So before it refuses a write or answers a linearizable
// read, it catches up; and whatever it lets into the log is judged again there, by every member.
#pragma once

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"
#include "member/store/principal.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::requests {

enum class Consistency { kLinearizable, kSerializable };

// Whether a read needs a Barrier first. Even a serializable one does if the caller's token is newer
// than this member's state.
bool MustCatchUp(const replica::Replica& replica, const api::Caller& caller,
                 Consistency consistency);
// What the caller may do by the state as it is. It counts as a use of its token.
absl::StatusOr<store::Principal> Identify(replica::Replica& replica, const api::Caller& caller);

// Brings the store as up to date as asked, and says what the caller may do. Look at the store, and
// use the principal, only during the reply.
void Read(replica::Replica& replica, api::Caller caller, Consistency consistency,
          Reply<store::Principal> reply);

// The same, for a reply that may take long or make a large answer. It may have to wait its turn.
void ReadWhenAdmitted(replica::Replica& replica, api::Caller caller, Consistency consistency,
                      Reply<store::Principal> reply);

// Whether it may take long to find out if the caller may use a lease. Such callers take turns.
bool IsExpensiveToAuthorize(const replica::Replica& replica, const api::Caller& caller);

// Succeeds if the caller is root, by this member's own state and so without a quorum.
void RequireRoot(replica::Replica& replica, api::Caller caller, Done done);

// Proposes a validated command for `caller`. A password in it is replaced by its hash first.
void Write(replica::Replica& replica, api::Caller caller, api::Command command,
           Reply<api::Result> reply);

}  // namespace quorate::requests
