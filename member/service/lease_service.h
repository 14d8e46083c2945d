#pragma once

#include "member/host/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Serves etcdserverpb.Lease.
void AddLeaseService(Router& router, host::Host& host);

}  // namespace quorate::service
