// Formats tables and sizes as etcd's tools do.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quorate::cli {

using Row = std::vector<std::string>;

// Each row has a cell for each title.
std::string Table(const Row& titles, const std::vector<Row>& rows);

// In powers of 1000, with a decimal only below ten.
std::string SizeText(uint64_t bytes);

}  // namespace quorate::cli
