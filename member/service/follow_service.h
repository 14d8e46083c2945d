#pragma once

#include "member/common/metrics/page.h"
#include "member/common/rpc/router.h"
#include "member/follow/standby.h"

namespace quorate::service {

// Serves quorate.admin.v1.Follow.
void AddFollowService(rpc::Router& router, host::Host& host, const follow::Standby& standby);

void ReportFollowing(const follow::Standby& standby, metrics::Page& page);

}  // namespace quorate::service
