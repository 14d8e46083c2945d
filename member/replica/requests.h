// Clients' requests to a replica: who may make them, and how fresh a state they must see.
//
// A member's own state may lag the cluster. So before it refuses a write or answers a linearizable
// read, it catches up; and whatever it lets into the log is judged again there, by every member.
#pragma once

#include <string>

#include "member/api/command.pb.h"
#include "member/base/status.h"
#include "member/store/principal.h"

namespace quorate::replica {

class Replica;

enum class Consistency { kLinearizable, kSerializable };

// Brings the store as up to date as asked, and says what the caller may do. Look at the store, and
// use the principal, only during the reply.
void Read(Replica& replica, api::Caller caller, Consistency consistency,
          Reply<store::Principal> reply);

// The same, for a reply that may take long or make a large answer. It may have to wait its turn.
void ReadInTurn(Replica& replica, api::Caller caller, Consistency consistency,
                Reply<store::Principal> reply);

// Succeeds if the caller is root, by this member's own state and so without a quorum.
void RequireRoot(Replica& replica, api::Caller caller, Done done);

void Range(Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
           Reply<etcdserverpb::RangeResponse> reply);

// A Txn that only reads skips the log.
void Txn(Replica& replica, api::Caller caller, etcdserverpb::TxnRequest request,
         Reply<etcdserverpb::TxnResponse> reply);

// Proposes a validated command for `caller`. A password in it is replaced by its hash first.
void Write(Replica& replica, api::Caller caller, api::Command command, Reply<api::Result> reply);

// Returns a new token.
void LogIn(Replica& replica, std::string user, std::string password, Reply<std::string> reply);

}  // namespace quorate::replica
