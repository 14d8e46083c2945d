#pragma once

#include "member/common/metrics/page.h"

namespace quorate::metrics {

// Adds Prometheus's usual process_* series, and etcd's os_fd_*.
void ReportProcess(Page& page);

}  // namespace quorate::metrics
