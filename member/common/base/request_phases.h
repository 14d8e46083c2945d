#pragma once

#include <utility>

#include "member/common/base/clock.h"

namespace quorate {

// Where a request spent its time. The rest of it was spent in queues.
struct RequestPhases {
  Duration quorum{};
  Duration disk{};
  Duration apply{};
};

// Lives while a reply runs. It takes the request's phases to whoever times the call, past the
// handlers in between, which have no use for them.
class ReplyScope {
 public:
  explicit ReplyScope(const RequestPhases& phases)
      : phases_(phases), outer_(std::exchange(current_, this)) {}
  ~ReplyScope() { current_ = outer_; }
  ReplyScope(const ReplyScope&) = delete;
  ReplyScope& operator=(const ReplyScope&) = delete;

  // Only the first call that ends in a scope gets its phases.
  static RequestPhases TakePhases() {
    return current_ != nullptr ? std::exchange(current_->phases_, {}) : RequestPhases();
  }

 private:
  static inline thread_local ReplyScope* current_ = nullptr;

  RequestPhases phases_;
  ReplyScope* const outer_;
};

}  // namespace quorate
