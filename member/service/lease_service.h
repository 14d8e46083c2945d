#pragma once

#include "member/replica/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Serves etcdserverpb.Lease.
void AddLeaseService(Router& router, replica::Host& host);

}  // namespace quorate::service
