#pragma once

#include "member/common/metrics/page.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::service {

// Adds the metrics of keys, compactions and leases, and the durations of requests.
void ReportRequests(const replica::Replica& replica, metrics::Page& page);

}  // namespace quorate::service
