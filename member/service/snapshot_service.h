#pragma once

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Serves etcdserverpb.Maintenance/Snapshot: this member's state at one instant, in etcd's format.
// It requires root but no quorum, and a learner serves it too.
void AddSnapshotService(rpc::Router& router, host::Host& host);

}  // namespace quorate::service
