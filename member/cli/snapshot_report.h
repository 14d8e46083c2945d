#pragma once

#include <string>

#include "member/backup/summary.h"

namespace quorate::cli {

enum class ReportFormat { kSimple, kJson, kTable, kFields };

// What `etcdutl snapshot status` of etcd 3.6 prints.
std::string Report(const backup::Summary& summary, ReportFormat format);

}  // namespace quorate::cli
