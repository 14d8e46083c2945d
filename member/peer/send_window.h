#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>

#include "member/common/base/clock.h"

namespace quorate::peer {

// How much a link may have on its way: as much as the other side has taken within the last
// `horizon`. So whatever is sent next waits about that long at most, be it in a socket's buffer or
// in the network, and on a fast link the window grows until it holds nothing back.
class SendWindow {
 public:
  // The other side acknowledges each time that it has received this much more.
  static constexpr size_t kAckBytes = 64 << 10;
  static constexpr size_t kMinBytes = 4 * kAckBytes;

  explicit SendWindow(Duration horizon) : horizon_(horizon) {}

  void OnSent(size_t bytes) { unacknowledged_ += bytes; }

  void OnAck(Instant now) {
    if (unacknowledged_ < kAckBytes) return;
    unacknowledged_ -= kAckBytes;
    acks_.push_back(now);
    Forget(now);
  }

  size_t Room(Instant now) {
    Forget(now);
    const size_t window = std::max(kMinBytes, acks_.size() * kAckBytes);
    return window - std::min(window, unacknowledged_);
  }

 private:
  void Forget(Instant now) {
    while (!acks_.empty() && now - acks_.front() > horizon_) acks_.pop_front();
  }

  Duration horizon_;
  size_t unacknowledged_ = 0;
  std::deque<Instant> acks_;
};

}  // namespace quorate::peer
