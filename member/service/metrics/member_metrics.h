// The member's metrics on /metrics, under etcd's names.
#pragma once

#include "member/common/metrics/page.h"
#include "member/host/host.h"

namespace quorate::service {

// A member without a running replica reports only its identity, and that it has no leader.
void ReportMember(const host::Host& host, metrics::Page& page);

}  // namespace quorate::service
