#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <vector>

#include "member/common/base/clock.h"

namespace quorate::reconcile {

// Lets only a few threads work at once. A full pass holds its cluster's objects and a connection to
// Kubernetes, so hundreds at once would double the operator's memory and flood the API server.
//
// A turn ends after `longest` even if its work goes on, so that work that hangs holds up no other.
class Turns {
 public:
  Turns(int at_once, Duration longest) : longest_(longest), ends_(at_once) {}

  // Waits for a turn and does `work`, unless `stop` comes first.
  void Take(const std::stop_token& stop, const std::function<void()>& work);

 private:
  const Duration longest_;
  std::mutex queue_;  // Held by the one thread that is next.
  std::mutex mutex_;
  std::condition_variable_any ended_;
  std::vector<Instant> ends_;  // For each place, when its latest turn ends.
};

}  // namespace quorate::reconcile
