#pragma once

#include "member/backup/archive/copy.h"
#include "member/backup/archive/route.h"

namespace quorate::archive {

// Fills `engine` with the state at the plan's target, in bounded memory. Blocks.
absl::StatusOr<Copy> Replay(const Archive& archive, const Route& route, engine::Engine& engine,
                            const Progress& progress);

}  // namespace quorate::archive
