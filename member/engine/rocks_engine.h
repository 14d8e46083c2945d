#pragma once

#include <memory>
#include <string>

#include "member/engine/engine.h"

namespace quorate::engine {

// Opens the RocksDB database in `directory`. A missing one is created if `create` is set, and is
// DataLoss otherwise. RocksDB's own log is off, because the Raft log does that job.
absl::StatusOr<std::unique_ptr<Engine>> OpenRocksEngine(const std::string& directory, bool create);

}  // namespace quorate::engine
