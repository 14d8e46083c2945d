#pragma once

#include <memory>
#include <string>

#include "member/engine/engine.h"

namespace quorate::engine {

// Opens the RocksDB database in `directory`. A missing one is created if `create` is set, and is
// DataLoss otherwise. RocksDB's own log is off, because the Raft log does that job.
//
// Once any read has met damage, in a view too, every later read and write fails with that DataLoss.
absl::StatusOr<std::unique_ptr<Engine>> OpenRocksEngine(const std::string& directory, bool create);

}  // namespace quorate::engine
