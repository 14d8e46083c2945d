#pragma once

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Sets and lists the quotas of tenants.
void AddQuotaService(rpc::Router& router, const host::Host& host);

}  // namespace quorate::service
