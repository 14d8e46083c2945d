#include "operator/kube/backoff.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "member/common/base/random.h"

namespace quorate::kube {

Duration Backoff(int failures) {
  constexpr Duration kFirst = std::chrono::milliseconds(200);
  constexpr Duration kLongest = std::chrono::seconds(10);
  constexpr int kMaxDoublings = 10;
  const Duration wait =
      std::min(kLongest, kFirst * (1 << std::clamp(failures - 1, 0, kMaxDoublings)));
  const auto jitter = SystemRandom().Next() % static_cast<uint64_t>(wait.count() / 4);
  return wait + Duration(jitter);
}

void Sleep(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
}

}  // namespace quorate::kube
