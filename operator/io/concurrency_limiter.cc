#include "operator/io/concurrency_limiter.h"

#include <algorithm>

namespace quorate::io {

void ConcurrencyLimiter::Run(const std::stop_token& stop, const std::function<void()>& work) {
  std::unique_lock next(queue_);
  std::unique_lock lock(mutex_);
  const auto soonest = [this] { return std::ranges::min_element(slot_ends_); };
  ended_.wait_until(lock, stop, Instant(*soonest()), [&] { return *soonest() == Instant(); });
  if (stop.stop_requested()) return;
  Instant& slot = *soonest();
  const Instant end = slot = Instant::clock::now() + slot_timeout_;
  lock.unlock();
  next.unlock();

  work();

  lock.lock();
  // Otherwise the slot has timed out, and another thread has taken it.
  if (slot == end) slot = Instant();
  ended_.notify_one();
}

}  // namespace quorate::io
