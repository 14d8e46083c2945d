#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quorate::reports {

using Row = std::vector<std::string>;

// Columns two spaces apart. A row's last cell may be of any length without widening its column.
std::string Table(const std::vector<Row>& rows);
// For a table that is printed in parts. The columns are at least `widths` wide, which it updates.
std::string Table(const std::vector<Row>& rows, std::vector<size_t>& widths);

// Such as "1.5 MiB".
std::string FormatBytes(uint64_t count);

}  // namespace quorate::reports
