#pragma once

#include "member/backup/archive/uploads.h"

namespace quorate::archive {

// For a member that is stopping: uploads all effects that the archive lacks. Blocks. If a snapshot
// must come first, takes it with the time `snapshot_ms`. If `snapshot_ms` is unset, it then uploads
// nothing and returns false.
absl::StatusOr<bool> ShipTail(const Archive& archive, const Moment& moment,
                              std::optional<uint64_t> snapshot_ms);

}  // namespace quorate::archive
