// What a request would cost the event loop, estimated from the index before the request runs. A
// request of a few bytes can cover every key in the store.
#pragma once

#include <cstdint>

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"
#include "member/store/history.h"

namespace quorate::store {

struct RequestCost {
  // Reaching any of these limits takes a few tenths of a second.
  static constexpr uint64_t kMaxKeys = 1'000'000;
  static constexpr uint64_t kMaxValues = 50'000;
  static constexpr uint64_t kMaxValueBytes = 64 << 20;

  // Each use of a lock leaves a deleted key until the next compaction. Skipping such a key is
  // quick.
  static constexpr uint64_t kDeletedPerKey = 32;

  // The keys that the request visits. Deleted keys count for less.
  uint64_t keys = 0;
  // The values that the request reads on the event loop.
  uint64_t values = 0;
  uint64_t value_bytes = 0;
};

// Whether the request's shape alone shows that it is cheap: it names single keys, and reads few.
bool IsPlain(const etcdserverpb::TxnRequest& request);
bool IsPlain(const api::Command& command);

// Refuses a request that is past a limit, after no more work than the limits allow. Where either
// branch of a Txn may run, both count. A DeleteRange may have any number of keys.
//
// The result differs between members, so it must never decide what an entry of the log does.
absl::StatusOr<RequestCost> Measure(const History& history, const api::Command& command);
absl::StatusOr<RequestCost> MeasureReadOnly(const History& history,
                                            const etcdserverpb::TxnRequest& request);

}  // namespace quorate::store
