#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "tests/bench/channel.h"

namespace quorate::bench {

struct Pace {
  uint64_t nodes = 0;
  // Of the writes and lists that so many nodes cause.
  double share = 1;
  std::chrono::seconds compaction_interval{};
};

struct ChoreCounts {
  uint64_t key_lists = 0;
  uint64_t pod_lists = 0;
  uint64_t compactions = 0;
};

// What API servers do on a timer, until `stopping` is set and the last call has ended:
// - Each resource's keys are listed once a minute, in one response.
// - After each interval, history is compacted to what `revision` was one interval before.
// - In the middle of each interval, pods are listed in pages: all of them if it is five minutes,
//   and else that share of them.
// So the lists cost the same per second at any interval. A chore that is due while its last turn
// is under way starts when that ends. If that is a whole period late, it fails with Unavailable.
absl::StatusOr<ChoreCounts> RunChores(const Channels& channels, const Pace& pace,
                                      const std::atomic<int64_t>& revision,
                                      const std::atomic<bool>& stopping);

}  // namespace quorate::bench
