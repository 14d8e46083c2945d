#pragma once

#include <algorithm>
#include <deque>

#include "member/common/base/clock.h"

namespace quorate::archive {

// For how long changes have waited to be shipped, by the monotonic clock, so that no wrong time of
// day can make the archive seem current. No I/O.
class Lag {
 public:
  // The changes up to `index` were there at the time `since`.
  void Note(uint64_t index, Instant since) {
    if (index <= noted_) return;
    noted_ = index;
    // In a long outage, later changes count as old as the last that there was room for.
    if (waiting_.size() < kMostSamples) waiting_.push_back({index, since});
    waiting_.back().index = index;
  }

  void Drop(uint64_t shipped) {
    while (!waiting_.empty() && waiting_.front().index <= shipped) waiting_.pop_front();
  }

  // Of the oldest change after `shipped`. Zero only if there is none.
  Duration After(uint64_t shipped, Instant now) const {
    const auto oldest = std::ranges::upper_bound(waiting_, shipped, {}, &Sample::index);
    if (oldest == waiting_.end()) return {};
    return std::max<Duration>(now - oldest->since, std::chrono::milliseconds(1));
  }

 private:
  static constexpr size_t kMostSamples = 1024;

  struct Sample {
    uint64_t index;
    Instant since;
  };

  uint64_t noted_ = 0;
  std::deque<Sample> waiting_;
};

}  // namespace quorate::archive
