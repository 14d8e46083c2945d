#pragma once

#include <stop_token>
#include <vector>

#include "member/cli/config/initial_cluster.h"

namespace quorate::cli {

// Registers this member at --discovery-endpoints, and blocks until the cluster has all its members.
// As in etcd, it tries again for as long as the service does not answer.
absl::StatusOr<std::vector<InitialPeer>> RegisterAndAwaitPeers(const Config& config,
                                                               const std::stop_token& stop);

}  // namespace quorate::cli
