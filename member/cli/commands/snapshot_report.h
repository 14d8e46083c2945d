#pragma once

#include <string>

#include "member/backup/etcd_snapshot/summary.h"

namespace quorate::cli {

enum class ReportFormat { kSimple, kJson, kTable, kFields };

// What `etcdutl snapshot status` prints since etcd 3.6.
std::string Report(const etcd_snapshot::Summary& summary, ReportFormat format);

}  // namespace quorate::cli
