// What the store has done, for metrics. None of it is part of the state.
#pragma once

#include <cstdint>
#include <vector>

namespace etcdserverpb {
class DeleteRangeRequest;
class PutRequest;
class TxnRequest;
class TxnResponse;
}  // namespace etcdserverpb

namespace quorate::store {

// Operations on keys, counted as etcd counts them.
struct KeyActivity {
  KeyActivity& operator+=(const KeyActivity& other);

  // Ranges, compares, and writes that need the previous values.
  uint64_t ranges = 0;
  uint64_t puts = 0;
  // The size of the keys and values that were put.
  uint64_t put_bytes = 0;
  // One for each DeleteRange, however many keys it finds, and one for each key of a lease that
  // ends.
  uint64_t deletes = 0;
  // Groups of two or more operations that ran as one.
  uint64_t txns = 0;
  // Records that a compaction has removed.
  uint64_t compacted = 0;
};

// The `ranges` and `txns` of a request that ran. History counts the writes themselves.
KeyActivity ActivityOf(const etcdserverpb::PutRequest& request);
KeyActivity ActivityOf(const etcdserverpb::DeleteRangeRequest& request);
// `choices` say which branches ran.
KeyActivity ActivityOf(const etcdserverpb::TxnRequest& request,
                       const etcdserverpb::TxnResponse& choices);

struct LeaseActivity {
  // In seconds, for each lease that was granted.
  std::vector<int64_t> granted_ttls;
  // An expired lease is revoked too.
  uint64_t revoked = 0;
  uint64_t expired = 0;
};

}  // namespace quorate::store
