#pragma once

#include <deque>

#include "member/common/base/clock.h"
#include "member/store/key_entry.h"

namespace quorate::follow {

// How far a standby is behind a live source: the time since it last surely had everything that the
// source had. So it also grows while the source cannot be asked. No I/O.
class Lag {
 public:
  static constexpr Duration kPollInterval = std::chrono::milliseconds(200);

  // FollowReport.current_at_ms is left as it is for this long, so that an idle log stays quiet.
  static constexpr Duration kStampInterval = std::chrono::seconds(3);

  explicit Lag(Instant current_at) : current_at_(current_at) {}

  // The source had `revision` at most when it was asked.
  void OnSource(store::Revision revision, Instant asked_at) {
    if (!ahead_.empty() && ahead_.back().first == revision) ahead_.pop_back();
    ahead_.emplace_back(revision, asked_at);
  }

  Duration At(Instant now, store::Revision copied) {
    for (; !ahead_.empty() && ahead_.front().first <= copied; ahead_.pop_front()) {
      current_at_ = ahead_.front().second;
    }
    const bool current = ahead_.empty() && now - current_at_ < 3 * kPollInterval;
    return current ? Duration{} : now - current_at_;
  }

 private:
  Instant current_at_;
  std::deque<std::pair<store::Revision, Instant>> ahead_;
};

}  // namespace quorate::follow
