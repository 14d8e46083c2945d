#pragma once

#include "member/host/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Serves etcdserverpb.Cluster.
void AddClusterService(Router& router, host::Host& host);

}  // namespace quorate::service
