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
class Source;
}  // namespace quorate::replica

namespace quorate::requests {

enum class Consistency { kLinearizable, kSerializable };

// Whether a read needs a ReadIndex first. Even a serializable read does if the caller's token is
// newer than this member's state.
bool MustCatchUp(const replica::Replica& replica, const api::Caller& caller,
                 Consistency consistency);
// What the caller may do, according to the local state. This counts as a use of the caller's token.
absl::StatusOr<store::Principal> Identify(replica::Replica& replica, const api::Caller& caller);

// Like Replica::ReadIndex. On a standby, the store then also has every write that its source had
// acknowledged.
void ReadIndexWithSource(replica::Replica& replica, Done done);

// Null unless requests may have to be passed on to a standby's source.
replica::Source* LiveSource(const replica::Replica& replica);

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

// The second half of Write, for a command that this cluster is to apply itself.
void WriteLocally(replica::Replica& replica, api::Command command, Reply<api::Result> reply);

}  // namespace quorate::requests
