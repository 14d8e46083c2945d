// Copies a database to another member as its files. Only the engine includes this.
//
// The stream is the MANIFEST, and then the tables. The receiver writes CURRENT itself.
#pragma once

#include <memory>

#include "member/engine/rocks_database.h"

namespace quorate::engine {

// As Engine's FileFormat, PinFiles and ReplaceWithFiles.
uint32_t RocksFileFormat();
absl::StatusOr<std::unique_ptr<PinnedFiles>> PinRocksFiles(std::shared_ptr<Databases> databases);
absl::StatusOr<std::unique_ptr<Replacement>> ReceiveRocksFiles(
    std::shared_ptr<Databases> databases);

}  // namespace quorate::engine
