#pragma once

#include "member/backup/archive/uploads.h"

namespace quorate::archive {

// For a member that stops: ships all effects that the archive lacks. Returns false, having shipped
// nothing, if a snapshot must come first. With `snapshot_ms`, which is the time, it takes that too.
// It blocks.
absl::StatusOr<bool> ShipTail(const Archive& archive, const Moment& moment,
                              std::optional<uint64_t> snapshot_ms);

}  // namespace quorate::archive
