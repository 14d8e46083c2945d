#pragma once

#include "member/cli/config.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Runs a member until SIGTERM or SIGINT or, without --await-bootstrap, until it is removed or
// damaged. Fails if it could not start, is damaged, or was turned away before it served.
absl::Status RunMember(const Config& config);

}  // namespace quorate::cli
