// The requests that Lock and Election are built from. A lock or an election is a queue of ordinary
// keys, `NAME/LEASE`, in order of creation. Clients that use etcd's concurrency package share these
// keys, so the layout is etcd's. Reads, writes and watches run with the caller's permissions.
#pragma once

#include <string>

#include "member/common/api/kv.pb.h"
#include "member/common/base/status.h"

namespace quorate::service {

// A request for the key at the head of the queue.
etcdserverpb::RangeRequest HeadOfQueue(const std::string& name);

// A Txn that compares whether `key` was created at `revision`. Zero means that the key does not
// exist.
etcdserverpb::TxnRequest IfCreatedAt(const std::string& key, int64_t revision);
// The same, for the revision at which the key was last modified.
etcdserverpb::TxnRequest IfModifiedAt(const std::string& key, int64_t revision);

// etcd gives the errors of these services the code Unknown. Unavailable is kept, so that clients
// try another member.
absl::Status ConcurrencyError(const absl::Status& status);

// An otherwise empty response with the header of `result`.
template <typename Response, typename Result>
Response WithHeader(const Result& result) {
  Response response;
  *response.mutable_header() = result.header();
  return response;
}

// Like Then, for the response of a Txn. Errors go through ConcurrencyError.
template <typename Response, typename Convert>
Reply<etcdserverpb::TxnResponse> AfterTxn(Reply<Response> reply, Convert convert) {
  return [reply = std::move(reply),
          convert](const absl::StatusOr<etcdserverpb::TxnResponse>& txn) mutable {
    if (!txn.ok()) return reply(ConcurrencyError(txn.status()));
    reply(convert(*txn));
  };
}

}  // namespace quorate::service
