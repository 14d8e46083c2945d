#pragma once

#include "operator/plugin/requests.h"
#include "operator/plugin/session.h"

namespace quorate::plugin {

// Asks the user to confirm what could be lost, creates the resource, and shows its steps until it
// ends. The operator does the work, so the work continues if this program is stopped.
absl::Status Submit(const Session& session, const Options& options, BuildRequest build_request);

}  // namespace quorate::plugin
