// What the replica and the process show on /metrics, under etcd's names.
#pragma once

#include "member/common/metrics/page.h"
#include "member/host/host.h"

namespace quorate::service {

// A member whose replica does not run shows only who it is, and that it has no leader.
void ReportMember(const host::Host& host, metrics::Page& page);

}  // namespace quorate::service
