#pragma once

#include <string>

#include "member/backup/archive/archive.h"
#include "member/common/base/clock.h"

namespace quorate::archive {

// Deletes one timeline, and returns how many objects that was. It blocks, and may be repeated if it
// was cut short.
//
// It refuses a timeline that is still written, for which it waits for a heartbeat, and
// one that holds the last data of its family. `progress` is told of the wait.
absl::StatusOr<uint64_t> Prune(bucket::Bucket& bucket, const std::string& name, const Clock& clock,
                               const Progress& progress);

}  // namespace quorate::archive
