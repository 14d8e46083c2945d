// The load that the API servers of a Kubernetes cluster put on its store. resources.h has the rates
// of the writes, watch.h the watches, and chores.h the lists and compactions.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "tests/bench/nodes/chores.h"
#include "tests/bench/runner.h"

namespace quorate::bench {

struct NodeLoad {
  Pace pace;
  uint64_t api_servers = 0;
  std::chrono::seconds duration{};
  // Opens so many connections, to the members in turn.
  std::function<absl::StatusOr<Channels>(uint64_t)> dial;
  // Called once the objects' revisions are read and the watches exist.
  std::function<void()> on_start;
  // Ends it before `duration`.
  std::function<bool()> stopped;
};

struct NodeLoadResult {
  // From when each write was due.
  Latencies writes;
  // The longest time from a write's response to one of its events.
  std::chrono::nanoseconds watch_lag{};
  uint64_t progress_reports = 0;
  ChoreCounts chores;
};

// The store must hold what ObjectFill creates. A wrong answer is DataLoss. It gives up with
// Unavailable when an object is due again before its last write has ended, which is after 10 s
// at the full pace.
absl::StatusOr<NodeLoadResult> RunNodeLoad(const NodeLoad& load);

}  // namespace quorate::bench
