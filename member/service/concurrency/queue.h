// What Lock and Election are made of. Both are a queue of ordinary keys, `NAME/LEASE`, in order of
// creation. Clients that follow the recipe themselves share those keys, so the layout is etcd's.
// Every read, write and watch is made as the caller.
#pragma once

#include <string>

#include "member/common/api/kv.pb.h"
#include "member/common/base/status.h"

namespace quorate::service {

// Asks for the key at the head of the queue.
etcdserverpb::RangeRequest HeadOfQueue(const std::string& name);

// A Txn whose test is that `key` was created at `revision`, or does not exist if that is zero.
etcdserverpb::TxnRequest IfCreatedAt(const std::string& key, int64_t revision);
// The same for when it was last written.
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

// Like Then, for the result of a recipe's Txn.
template <typename Response, typename Convert>
Reply<etcdserverpb::TxnResponse> AfterTxn(Reply<Response> reply, Convert convert) {
  return [reply = std::move(reply),
          convert](const absl::StatusOr<etcdserverpb::TxnResponse>& txn) mutable {
    if (!txn.ok()) return reply(ConcurrencyError(txn.status()));
    reply(convert(*txn));
  };
}

}  // namespace quorate::service
