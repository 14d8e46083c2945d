#include "member/cli/commands/snapshot_report.h"

#include <absl/strings/str_join.h>

#include "member/cli/commands/table.h"

namespace quorate::cli {
namespace {

Row Cells(const etcd_snapshot::Summary& summary) {
  return {fmt::format("{:x}", summary.hash), std::to_string(summary.revision),
          std::to_string(summary.live_keys), SizeText(summary.database_bytes),
          summary.storage_version};
}

}  // namespace

std::string Report(const etcd_snapshot::Summary& summary, ReportFormat format) {
  if (format == ReportFormat::kSimple) return absl::StrJoin(Cells(summary), ", ") + "\n";
  if (format == ReportFormat::kTable) {
    return Table({"HASH", "REVISION", "TOTAL KEYS", "TOTAL SIZE", "VERSION"}, {Cells(summary)});
  }
  // The version is digits and dots, so it needs no escaping.
  const char* pattern =
      format == ReportFormat::kJson
          ? R"({{"hash":{},"revision":{},"totalKey":{},"totalSize":{},"version":"{}"}})"
          : "\"Hash\" : {}\n\"Revision\" : {}\n\"Keys\" : {}\n\"Size\" : {}\n\"Version\" : {}";
  return fmt::format(fmt::runtime(pattern), summary.hash, summary.revision, summary.live_keys,
                     summary.database_bytes, summary.storage_version) +
         "\n";
}

}  // namespace quorate::cli
