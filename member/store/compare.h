#pragma once

#include "member/common/api/kv.pb.h"
#include "member/store/history.h"

namespace quorate::store {

// Whether all the compares of `request` hold now. It fails only with DataLoss.
absl::StatusOr<bool> ComparesHold(const History& history, const etcdserverpb::TxnRequest& request);

}  // namespace quorate::store
