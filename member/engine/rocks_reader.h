#pragma once

#include <memory>
#include <string>

#include "member/engine/engine.h"

namespace quorate::engine {

// The content of the RocksDB database in `directory`, which nobody may be writing. It changes no
// file, so the directory may be read-only or full. A missing or damaged database is DataLoss.
// Each open table has its index in memory. If `max_open_files` is negative, all are opened at once.
absl::StatusOr<std::shared_ptr<const Reader>> ReadRocksDatabase(const std::string& directory,
                                                                int max_open_files = -1);

}  // namespace quorate::engine
