// Clients' KV requests. Each is validated here, and then continues as requests.h describes.
#pragma once

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::requests {

void Range(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
           Reply<etcdserverpb::RangeResponse> reply);
// The first chunk of a Range (store/lookup.h).
void RangeChunk(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
                Reply<etcdserverpb::RangeStreamResponse> reply);
void Put(replica::Replica& replica, api::Caller caller, etcdserverpb::PutRequest request,
         Reply<etcdserverpb::PutResponse> reply);
void DeleteRange(replica::Replica& replica, api::Caller caller,
                 etcdserverpb::DeleteRangeRequest request,
                 Reply<etcdserverpb::DeleteRangeResponse> reply);
// A Txn that only reads skips the log.
void Txn(replica::Replica& replica, api::Caller caller, etcdserverpb::TxnRequest request,
         Reply<etcdserverpb::TxnResponse> reply);
// A physical compaction succeeds only once this member has deleted the history.
void Compact(replica::Replica& replica, api::Caller caller, etcdserverpb::CompactionRequest request,
             Reply<etcdserverpb::CompactionResponse> reply);

}  // namespace quorate::requests
