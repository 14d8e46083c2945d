#pragma once

#include "member/host/host.h"
#include "member/service/router.h"

namespace quorate::recovery {

// Serves etcdserverpb.Maintenance/Snapshot: this member's state at one instant, in etcd's format.
// It is for root, needs no quorum, and a learner serves it too.
void AddSnapshotService(service::Router& router, host::Host& host);

}  // namespace quorate::recovery
