// Clients' KV requests. Each is validated here, and then continues as requests.h describes.
#pragma once

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"
#include "member/common/etcd/encoded_range.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::requests {

void Range(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
           Reply<etcdserverpb::RangeResponse> reply);
// Like Range, for a response that only goes to a client. It may walk any number of keys.
void RangeEncoded(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
                  Reply<etcd::EncodedRange> reply);
void RangeChunk(replica::Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
                Reply<etcd::RangeChunk> reply);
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
