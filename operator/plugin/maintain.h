// The commands that change a cluster without a QuorateOperation.
#pragma once

#include "operator/plugin/session.h"

namespace quorate::plugin {

absl::Status Hibernate(const Session& session, const Options& options);
absl::Status Wake(const Session& session, const Options& options);
absl::Status Compact(const Session& session, const Options& options);

}  // namespace quorate::plugin
