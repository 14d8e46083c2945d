#pragma once

#include "member/common/base/status.h"
#include "tests/linearizability/history.h"

namespace quorate::linearizability {

// Fails if a past revision was served although it had been compacted away, or was refused although
// nobody had asked for that.
absl::Status CheckCompactions(const std::vector<Call>& calls);

}  // namespace quorate::linearizability
