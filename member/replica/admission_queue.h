#pragma once

#include <list>

#include "member/replica/context.h"

namespace quorate::replica {

// Makes costly requests take turns: at the loop, which they hold for only so long between two
// steps, and at the memory for their answers. Ordinary requests do not come here.
//
// While one waits for memory, later large ones hold back for a while even if they would fit.
// Otherwise a stream of them could keep the room for a very large answer from ever coming free.
class AdmissionQueue {
 public:
  explicit AdmissionQueue(Context& context) : context_(context) {}

  // Calls `work` with OK, at once if it can, when the loop has time and the budget has room for an
  // answer of `bytes`. If that takes too long, it calls it with `too many requests`.
  void Add(uint64_t bytes, Done work);

  // Refuses an answer that the member's memory limit could never hold.
  absl::Status CheckResponseSize(uint64_t bytes) const;

  // Whether work that has its turn may make an answer of `bytes`. If not, add it again.
  bool HasRoom(uint64_t bytes) const;

  // Call it once in each step.
  void Advance();
  void FailAll(const absl::Status& status);

 private:
  struct Waiter {
    uint64_t bytes;
    Instant arrival;
    Done work;
  };

  bool HasTime() const;
  void Run(Done& work);

  Context& context_;
  // In order of arrival.
  std::list<Waiter> waiters_;
  Duration spent_{};
  // The request at hand must leave the memory to an earlier one.
  bool yielding_ = false;
};

}  // namespace quorate::replica
