// The commands `top` and `usage`.
#pragma once

#include "operator/plugin/session.h"

namespace quorate::plugin {

absl::Status ShowTop(const Session& session, const Options& options);
absl::Status ShowUsage(const Session& session, const Options& options);

}  // namespace quorate::plugin
