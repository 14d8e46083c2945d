#include "member/store/activity.h"

#include "member/common/api/kv.pb.h"
#include "member/store/validate.h"

namespace quorate::store {
namespace {

struct TxnTally {
  uint64_t compares = 0;
  uint64_t reads = 0;
  uint64_t writes = 0;
};

void Tally(const etcdserverpb::TxnRequest& request, const etcdserverpb::TxnResponse& choices,
           TxnTally& tally) {
  tally.compares += request.compare_size();
  const auto& ops = choices.succeeded() ? request.success() : request.failure();
  for (int i = 0; i < ops.size(); ++i) {
    const etcdserverpb::RequestOp& op = ops[i];
    if (op.has_request_range()) {
      ++tally.reads;
    } else if (op.has_request_put()) {
      ++tally.writes;
      tally.reads += ActivityOf(op.request_put()).ranges;
    } else if (op.has_request_delete_range()) {
      ++tally.writes;
      tally.reads += ActivityOf(op.request_delete_range()).ranges;
    } else if (op.has_request_txn()) {
      Tally(op.request_txn(), choices.responses(i).response_txn(), tally);
    }
  }
}

KeyActivity OneWrite(bool reads_first) { return {.ranges = reads_first, .txns = reads_first}; }

}  // namespace

KeyActivity& KeyActivity::operator+=(const KeyActivity& other) {
  ranges += other.ranges;
  puts += other.puts;
  put_bytes += other.put_bytes;
  deletes += other.deletes;
  txns += other.txns;
  compacted += other.compacted;
  return *this;
}

KeyActivity ActivityOf(const etcdserverpb::PutRequest& request) {
  return OneWrite(request.prev_kv() || request.ignore_value() || request.ignore_lease());
}

KeyActivity ActivityOf(const etcdserverpb::DeleteRangeRequest& request) {
  return OneWrite(request.prev_kv());
}

KeyActivity ActivityOf(const etcdserverpb::TxnRequest& request,
                       const etcdserverpb::TxnResponse& choices) {
  TxnTally tally;
  Tally(request, choices, tally);
  const uint64_t ranges = tally.compares + tally.reads;
  if (IsReadOnly(request)) return {.ranges = ranges, .txns = ranges > 1};
  // etcd runs the compares of a Txn that can write in a transaction of their own.
  return {.ranges = ranges,
          .txns = uint64_t{tally.compares > 1} + uint64_t{tally.reads + tally.writes > 1}};
}

}  // namespace quorate::store
