#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>

#include "member/common/base/clock.h"

namespace quorate::peer {

// Limits the bytes in flight on a link to what the other side has acknowledged within the last
// `horizon`. So the next message waits at most about that long, in socket buffers or in the
// network. On a fast link the window grows until it limits nothing.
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
