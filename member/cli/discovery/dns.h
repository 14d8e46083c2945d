// The initial cluster, with the help of the system's resolver. The calls block, and log nothing.
#pragma once

#include <string>
#include <vector>

#include "member/cli/config/initial_cluster.h"

namespace quorate::cli {

struct ResolvedCluster {
  InitialCluster initial;
  // The URLs of the SRV records whose host does not exist.
  std::vector<std::string> left_out;
};

// The members are those of --discovery-srv, or else `peers`. A name is looked up only where the
// answer depends on it. While one does not resolve, it tries again, for net::kResolvePatience.
absl::StatusOr<ResolvedCluster> ResolveCluster(const Config& config,
                                               const std::vector<InitialPeer>& peers);

// The cluster of --initial-cluster.
absl::StatusOr<InitialCluster> ResolveListedCluster(const Config& config);

}  // namespace quorate::cli
