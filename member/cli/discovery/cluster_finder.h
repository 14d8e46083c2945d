#pragma once

#include <thread>
#include <vector>

#include "member/cli/config/initial_cluster.h"
#include "member/common/net/event_loop.h"
#include "member/common/net/lifetime.h"

namespace quorate::cli {

// Finds the initial cluster of a blank member: in its flags, in DNS or at a discovery service. It
// never blocks the loop, and a slow DNS server does not delay the exit of the process.
class ClusterFinder {
 public:
  // Calls `reply` later, unless this object is destroyed first. `config` must outlive it.
  ClusterFinder(net::EventLoop& loop, const Config& config, Reply<InitialCluster> reply);

 private:
  void Resolve(const absl::StatusOr<std::vector<InitialPeer>>& peers);

  net::EventLoop& loop_;
  const Config& config_;
  Reply<InitialCluster> reply_;
  net::LifetimeToken lifetime_;
  std::jthread registration_;
};

}  // namespace quorate::cli
