#pragma once

#include "member/backup/archive/reading/restore_plan.h"
#include "member/backup/archive/restored_data.h"

namespace quorate::archive {

// Fills `engine` with the state at the plan's target, in bounded memory. Blocks.
absl::StatusOr<RestoredData> Replay(const Archive& archive, const RestorePlan& plan,
                                    engine::Engine& engine, const Progress& progress);

// Like Replay, for any content. It gets the history in order, and then the other tables. If
// `begin` is called again, the content that it gave before has been abandoned.
using BeginContent = absl::FunctionRef<absl::StatusOr<std::unique_ptr<engine::Replacement>>()>;
absl::StatusOr<RestoredData> ReplayInto(const Archive& archive, const RestorePlan& plan,
                                        BeginContent begin, const Progress& progress);

}  // namespace quorate::archive
