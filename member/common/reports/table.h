#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quorate::reports {

using Row = std::vector<std::string>;

// Columns two spaces apart. A row's last cell may be of any length without widening its column.
std::string Table(const std::vector<Row>& rows);

// Such as "1.5 MiB".
std::string FormatBytes(uint64_t count);

}  // namespace quorate::reports
