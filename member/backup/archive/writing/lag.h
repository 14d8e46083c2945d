#pragma once

#include <algorithm>
#include <deque>

#include "member/common/base/clock.h"

namespace quorate::archive {

// Tracks how long changes have waited to be uploaded. It uses the monotonic clock, so that a wrong
// wall clock cannot make the archive look current. No I/O.
class LagTracker {
 public:
  // Records that the changes up to `index` existed at the time `since`.
  void Note(uint64_t index, Instant since) {
    if (index <= noted_) return;
    noted_ = index;
    // In a long outage the samples run out, and later changes get the time of the last sample.
    if (waiting_.size() < kMaxSamples) waiting_.push_back({index, since});
    waiting_.back().index = index;
  }

  void Drop(uint64_t shipped) {
    while (!waiting_.empty() && waiting_.front().index <= shipped) waiting_.pop_front();
  }

  // The age of the oldest change after `shipped`. Zero only if there is no such change.
  Duration After(uint64_t shipped, Instant now) const {
    const auto oldest = std::ranges::upper_bound(waiting_, shipped, {}, &Sample::index);
    if (oldest == waiting_.end()) return {};
    return std::max<Duration>(now - oldest->since, std::chrono::milliseconds(1));
  }

 private:
  static constexpr size_t kMaxSamples = 1024;

  struct Sample {
    uint64_t index;
    Instant since;
  };

  uint64_t noted_ = 0;
  std::deque<Sample> waiting_;
};

}  // namespace quorate::archive
