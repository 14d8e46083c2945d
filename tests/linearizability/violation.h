#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::linearizability {

// Says what is wrong, and quotes the lines of the history that show it.
inline absl::Status Violation(const std::string& what, const std::vector<std::string>& evidence) {
  return absl::FailedPreconditionError(fmt::format("{}:\n  {}", what, fmt::join(evidence, "\n  ")));
}

}  // namespace quorate::linearizability
