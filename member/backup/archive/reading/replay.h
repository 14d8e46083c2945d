#pragma once

#include "member/backup/archive/reading/restore_plan.h"
#include "member/backup/archive/restored_data.h"

namespace quorate::archive {

// Fills `engine` with the state at the plan's target, in bounded memory. Blocks.
absl::StatusOr<RestoredData> Replay(const Archive& archive, const RestorePlan& plan,
                                    engine::Engine& engine, const Progress& progress);

}  // namespace quorate::archive
