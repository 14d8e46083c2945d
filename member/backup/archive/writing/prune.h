#pragma once

#include <string>

#include "member/backup/archive/archive.h"
#include "member/common/base/clock.h"

namespace quorate::archive {

// Deletes one timeline, and returns the number of deleted objects. Blocks, and is safe to repeat
// after an interruption.
//
// Refuses to delete the last data of a family, or a timeline that a cluster still writes to. To
// detect a writer it waits for one heartbeat interval, and reports that wait to `progress`.
absl::StatusOr<uint64_t> Prune(bucket::Bucket& bucket, const std::string& name, const Clock& clock,
                               const Progress& progress);

}  // namespace quorate::archive
