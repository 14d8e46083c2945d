// Checks that need nothing but the request, in the order in which etcd makes them.
#pragma once

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"

namespace quorate::store {

absl::Status Validate(const etcdserverpb::RangeRequest& request);
// A RangeStream cannot sort or filter, because it never holds the whole range.
absl::Status ValidateForStream(const etcdserverpb::RangeRequest& request);
absl::Status Validate(const etcdserverpb::PutRequest& request);
absl::Status Validate(const etcdserverpb::DeleteRangeRequest& request);
absl::Status Validate(const etcdserverpb::TxnRequest& request, int max_ops);

// What a command may add to the store, as etcd calculates it. Zero if the command adds nothing.
uint64_t Cost(const api::Command& command);

// Whether both branches hold only Ranges, so that the Txn need not go through the log.
bool IsReadOnly(const etcdserverpb::TxnRequest& request);
// Whether a read-only Txn may be served without a quorum: it has Ranges, and all are serializable.
bool IsSerializable(const etcdserverpb::TxnRequest& request);

}  // namespace quorate::store
