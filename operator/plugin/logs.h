#pragma once

#include "operator/plugin/session.h"

namespace quorate::plugin {

// Prints the logs of the members' pods. Fails if it can read none.
absl::Status ShowLogs(const Session& session, const Options& options);

}  // namespace quorate::plugin
