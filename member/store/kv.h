// Executes the KV service's requests, once they are validated and authorised. Each request is
// checked against the history before anything is written, so a request that fails changes nothing.
// There are two exceptions: a Txn whose response is too large, whose error says that it took
// effect, and DataLoss, after which the store must not be used.
//
// A write consumes its request's bytes. Its `response` is null when nobody waits for it.
#pragma once

#include <vector>

#include "member/common/api/kv.pb.h"
#include "member/store/history.h"
#include "member/store/leases.h"
#include "member/store/lookup.h"

namespace quorate::store {

absl::Status Put(History& history, const Leases& leases, etcdserverpb::PutRequest& request,
                 etcdserverpb::PutResponse* response);
absl::Status DeleteRange(History& history, const etcdserverpb::DeleteRangeRequest& request,
                         etcdserverpb::DeleteRangeResponse* response);
absl::Status Txn(History& history, const Leases& leases, etcdserverpb::TxnRequest& request,
                 etcdserverpb::TxnResponse* response);
absl::Status Compact(History& history, const etcdserverpb::CompactionRequest& request);

// A Range, or a read-only Txn. The response is complete once the lookups are finished.
using Lookups = absl::InlinedVector<Lookup, 1>;
absl::StatusOr<Lookups> StartRead(const History& history, const etcdserverpb::RangeRequest& request,
                                  etcdserverpb::RangeResponse& response);
absl::StatusOr<Lookups> StartRead(const History& history, const etcdserverpb::TxnRequest& request,
                                  etcdserverpb::TxnResponse& response);
// These may leave their one lookup to be continued, as Lookup describes.
absl::StatusOr<Lookups> StartRead(const History& history, const etcdserverpb::RangeRequest& request,
                                  etcd::EncodedRange& response);
absl::StatusOr<Lookups> StartRead(const History& history, const etcdserverpb::RangeRequest& request,
                                  etcd::RangeChunk& response);
uint64_t BytesOf(const Lookups& lookups);
absl::Status Finish(Lookups& lookups, const History& history);
absl::Status Finish(Lookups& lookups, const engine::Reader& reader);

}  // namespace quorate::store
