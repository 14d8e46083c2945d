#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <vector>

#include "member/common/base/clock.h"

namespace quorate::io {

// Lets only a few threads work at once. A full pass holds its cluster's objects and a connection to
// Kubernetes, so hundreds at once would double the operator's memory and flood the API server.
//
// A slot is freed after `slot_timeout` even if its work goes on, so that work that hangs blocks no
// other work.
class ConcurrencyLimiter {
 public:
  ConcurrencyLimiter(int slots, Duration slot_timeout)
      : slot_timeout_(slot_timeout), slot_ends_(slots) {}

  // Waits for a free slot and runs `work`, unless `stop` comes first.
  void Run(const std::stop_token& stop, const std::function<void()>& work);

 private:
  const Duration slot_timeout_;
  std::mutex queue_;  // Held by the one thread that is next.
  std::mutex mutex_;
  std::condition_variable_any ended_;
  std::vector<Instant> slot_ends_;  // For each slot, when its current use times out.
};

}  // namespace quorate::io
