#include "member/cli/commands/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace quorate::cli {

std::string Table(const Row& titles, const std::vector<Row>& rows) {
  std::string rule;
  std::string head;
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; column < titles.size(); ++column) {
    size_t width = titles[column].size();
    for (const Row& row : rows) width = std::max(width, row[column].size());
    rule += "+" + std::string(width + 2, '-');
    head += fmt::format("| {:^{}} ", titles[column], width);
    for (size_t i = 0; i < rows.size(); ++i) {
      lines[i] += fmt::format("| {:>{}} ", rows[i][column], width);
    }
  }
  std::string body;
  for (const std::string& line : lines) body += line + "|\n";
  return fmt::format("{0}+\n{1}|\n{0}+\n{2}{0}+\n", rule, head, body);
}

std::string SizeText(uint64_t bytes) {
  constexpr const char* kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1000; ++unit) amount /= 1000;
  amount = std::round(amount * 10) / 10;
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 1 : 0, kUnits[unit]);
}

}  // namespace quorate::cli
