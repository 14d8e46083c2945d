// The ways to make a workload's calls. Each call must get exactly one reply. The first failure ends
// a run, and so do 30 s of silence.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "tests/bench/channel.h"
#include "tests/bench/workloads.h"

namespace quorate::bench {

// How long each call took.
using Latencies = std::vector<std::chrono::nanoseconds>;

// The callers are spread evenly over the channels, and each calls again when its last has ended,
// until there were `requests` or `stopped` says so.
absl::StatusOr<Latencies> Run(Workload& workload, const Channels& channels, uint64_t callers,
                              uint64_t requests, const std::function<bool()>& stopped);

// One caller takes the channels in turn, and also waits for all that its last call has caused.
absl::StatusOr<Latencies> RunPaced(Workload& workload, const Channels& channels, uint64_t requests);

// Calls fall due `rate` times a second, until there were `requests` or `stopped` says so. A call is
// timed from when it was due, even if it had to wait for one of the `callers`.
absl::StatusOr<Latencies> RunAtRate(Workload& workload, const Channels& channels, uint64_t callers,
                                    uint64_t requests, uint64_t rate,
                                    const std::function<bool()>& stopped);

}  // namespace quorate::bench
