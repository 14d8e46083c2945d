#pragma once

#include "member/cli/config/config.h"
#include "member/common/base/status.h"

namespace quorate::cli {

// Runs a member until SIGTERM or SIGINT. Without --await-bootstrap, it also stops when the member
// is removed or damaged. Fails if the member could not start, is damaged, or was rejected by its
// cluster before it served.
absl::Status RunMember(const Config& config);

}  // namespace quorate::cli
