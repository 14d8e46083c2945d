// The commands that only read.
#pragma once

#include "operator/plugin/session.h"

namespace quorate::plugin {

// Returns the exit code, which reflects the cluster's health.
absl::StatusOr<int> ShowStatus(const Session& session, const Options& options);
absl::StatusOr<int> ShowAllClusters(const Session& session, const Options& options);
absl::Status ShowBackups(const Session& session, const Options& options);
absl::Status ShowHistory(const Session& session, const Options& options);
absl::Status ShowFollowing(const Session& session, const Options& options);

}  // namespace quorate::plugin
