#pragma once

#include "member/base/status.h"
#include "tests/history/history.h"

namespace quorate::history {

// Fails if a past revision was served although it had been compacted away, or was refused although
// nobody had asked for that.
absl::Status CheckCompactions(const std::vector<Call>& calls);

}  // namespace quorate::history
