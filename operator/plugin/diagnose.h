// The commands `top` and `usage`.
#pragma once

#include "operator/plugin/session.h"

namespace quorate::plugin {

absl::Status ShowTop(const Session& session, const Options& options);
absl::Status ShowUsage(const Session& session, const Options& options);

// Runs `log`, `undelete` or `quota`, through the leader if there is one.
absl::Status RunShared(const Session& session, const Options& options,
                       const std::function<absl::Status(const commands::Context&)>& run);

}  // namespace quorate::plugin
