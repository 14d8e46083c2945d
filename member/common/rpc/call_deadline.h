#pragma once

#include <algorithm>
#include <utility>

#include "member/common/base/executor.h"
#include "member/common/net/lifetime.h"

namespace quorate::rpc {

// Calls `on_expiry` after `timeout`, unless it is destroyed first.
class CallDeadline {
 public:
  CallDeadline(Executor& executor, Duration timeout, Task on_expiry)
      : executor_(executor), on_expiry_(std::move(on_expiry)) {
    Wait(timeout);
  }

 private:
  // A timer cannot be cancelled. If a client could choose its length, those of finished calls would
  // pile up.
  static constexpr Duration kLongestTimer = std::chrono::seconds(1);

  void Wait(Duration left) {
    executor_.After(std::min(left, kLongestTimer), lifetime_.Guard([this, left] {
      if (left > kLongestTimer) return Wait(left - kLongestTimer);
      on_expiry_();
    }));
  }

  Executor& executor_;
  Task on_expiry_;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::rpc
