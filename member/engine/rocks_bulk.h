// Engine::BeginBulkLoad and Engine::DropBulkExcept for RocksDB. Only the engine includes this.
//
// Each load is one table file. It overlaps no other, so it goes directly to the last level, where
// no compaction ever rewrites it, and it is deleted as a whole.
#pragma once

#include <memory>

#include "member/engine/rocks_database.h"

namespace quorate::engine {

absl::StatusOr<std::unique_ptr<BulkLoad>> BeginRocksBulkLoad(std::shared_ptr<Databases> databases);

absl::Status DropRocksBulkExcept(Databases& databases, std::string_view kept);

}  // namespace quorate::engine
