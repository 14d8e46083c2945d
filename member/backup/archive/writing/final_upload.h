#pragma once

#include "member/backup/archive/writing/uploads.h"

namespace quorate::archive {

// For a member that is stopping: uploads all effects that the archive lacks. Blocks. If a snapshot
// must come first, takes it with the time `snapshot_ms`. If `snapshot_ms` is unset, it then uploads
// nothing and returns false.
absl::StatusOr<bool> UploadRemaining(const Archive& archive, const FrozenStore& frozen,
                                     std::optional<uint64_t> snapshot_ms);

}  // namespace quorate::archive
