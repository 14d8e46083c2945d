#pragma once

#include <list>

#include "member/replica/context.h"

namespace quorate::replica {

// Makes costly requests take turns: at the loop, which they hold for only so long between two
// steps, and at the memory for their answers. Ordinary requests do not come here.
class Turns {
 public:
  explicit Turns(Context& context) : context_(context) {}

  // Calls `work` with OK, at once if it can, when the loop has time and the budget has room for an
  // answer of `bytes`. If that takes too long, it calls it with `too many requests`.
  void Add(uint64_t bytes, Done work);

  // Call it once in each step.
  void Advance();
  void FailAll(const absl::Status& status);

 private:
  struct Waiter {
    uint64_t bytes;
    Instant deadline;
    Done work;
  };

  bool HasTime() const;
  bool HasRoom(uint64_t bytes) const;
  void Run(Done& work);

  Context& context_;
  // In order of arrival, and so of deadline.
  std::list<Waiter> waiters_;
  Duration spent_{};
};

}  // namespace quorate::replica
