#pragma once

#include <memory>

#include "member/engine/rocks_database.h"

namespace quorate::engine {

// Begins a database that will take the place of the current one of `databases`.
absl::StatusOr<std::unique_ptr<Replacement>> BeginReplacement(std::shared_ptr<Databases> databases);

}  // namespace quorate::engine
