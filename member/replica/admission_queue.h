#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "member/replica/context.h"

namespace quorate::replica {

// Admission control for expensive requests. They wait here for time on the event loop, which is
// limited between two steps, and for memory for their responses. Ordinary requests bypass it.
// Users take turns, so one who has many requests waiting delays mostly those.
//
// While a request waits for memory, later large requests wait for a while too, even if they would
// fit. Otherwise a stream of them could starve a request with a very large response.
class AdmissionQueue {
 public:
  enum class User : uint64_t {};

  explicit AdmissionQueue(Context& context) : context_(context) {}

  User UserOf(const api::Caller& caller) const;

  // Calls `work` with OK, immediately if possible, once the event loop has time and the memory
  // budget has room for a response of `bytes`. After too long a wait, the status is `too many
  // requests`.
  void Add(User user, uint64_t bytes, Done work);

  // Rejects a response that could never fit within the member's memory limit.
  absl::Status CheckResponseSize(uint64_t bytes) const;

  // Whether admitted work may build a response of `bytes`. If not, add the work again.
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
  // By their turn. One user's turns ascend, from the turn that was being served when they began.
  std::multimap<uint64_t, Waiter> waiters_;
  absl::flat_hash_map<User, uint64_t> last_turns_;
  uint64_t served_turn_ = 0;
  Duration spent_{};
  // The current request must leave the memory to an earlier request.
  bool yielding_ = false;
};

}  // namespace quorate::replica
