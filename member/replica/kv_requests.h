// Clients' requests about keys. Each is validated here, and then goes the way of requests.h.
#pragma once

#include "member/api/command.pb.h"
#include "member/base/status.h"

namespace quorate::replica {

class Replica;

void Range(Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
           Reply<etcdserverpb::RangeResponse> reply);
void Put(Replica& replica, api::Caller caller, etcdserverpb::PutRequest request,
         Reply<etcdserverpb::PutResponse> reply);
void DeleteRange(Replica& replica, api::Caller caller, etcdserverpb::DeleteRangeRequest request,
                 Reply<etcdserverpb::DeleteRangeResponse> reply);
// A Txn that only reads skips the log.
void Txn(Replica& replica, api::Caller caller, etcdserverpb::TxnRequest request,
         Reply<etcdserverpb::TxnResponse> reply);
// A physical one is answered once this member has deleted the history.
void Compact(Replica& replica, api::Caller caller, etcdserverpb::CompactionRequest request,
             Reply<etcdserverpb::CompactionResponse> reply);

}  // namespace quorate::replica
