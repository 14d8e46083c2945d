#pragma once

#include <deque>
#include <optional>

#include "member/replica/context.h"

namespace quorate::replica {

// Lets callers wait until the store shows every write that was acknowledged before they asked.
//
// One round of ReadIndex is under way at a time. It serves only those who were waiting when it
// started; those who come later share the next.
class ReadIndexQueue {
 public:
  explicit ReadIndexQueue(Context& context);

  void Add(Done done);
  // Starts a round, or asks again for one that may have been lost.
  void Flush();
  void OnConfirmed(const raft::ConfirmedRead& read);
  // Lets go of those whose index has been applied. If that takes long, the rest get the next step.
  void Release();

  void Expire();
  void FailAll(const absl::Status& status);

 private:
  struct Waiter {
    // The round that can serve it.
    uint64_t round;
    // Set once that round is confirmed.
    std::optional<LogIndex> index;
    Instant deadline;
    Done done;
  };

  void FinishFirst(const absl::Status& status);

  Context& context_;
  // In order of arrival.
  std::deque<Waiter> waiters_;
  uint64_t started_round_;
  uint64_t confirmed_round_;
  Term asked_in_{};
  Instant ask_again_at_;
};

}  // namespace quorate::replica
