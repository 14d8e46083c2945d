#include "member/cli/snapshot_report.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace quorate::cli {
namespace {

using Row = std::array<std::string, 5>;

// In powers of 1000, with a decimal only below ten.
std::string Size(uint64_t bytes) {
  constexpr const char* kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1000; ++unit) amount /= 1000;
  amount = std::round(amount * 10) / 10;
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 1 : 0, kUnits[unit]);
}

Row Cells(const backup::Summary& summary) {
  return {fmt::format("{:x}", summary.hash), std::to_string(summary.revision),
          std::to_string(summary.live_keys), Size(summary.database_bytes), summary.storage_version};
}

std::string Table(const Row& cells) {
  const Row titles = {"HASH", "REVISION", "TOTAL KEYS", "TOTAL SIZE", "VERSION"};
  std::string rule;
  std::string head;
  std::string body;
  for (size_t i = 0; i < cells.size(); ++i) {
    const size_t width = std::max(titles[i].size(), cells[i].size());
    rule += "+" + std::string(width + 2, '-');
    head += fmt::format("| {:^{}} ", titles[i], width);
    body += fmt::format("| {:>{}} ", cells[i], width);
  }
  return fmt::format("{0}+\n{1}|\n{0}+\n{2}|\n{0}+\n", rule, head, body);
}

}  // namespace

std::string Report(const backup::Summary& summary, ReportFormat format) {
  if (format == ReportFormat::kSimple) return absl::StrJoin(Cells(summary), ", ") + "\n";
  if (format == ReportFormat::kTable) return Table(Cells(summary));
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
