#pragma once

#include <deque>
#include <optional>

#include "member/replica/context.h"

namespace quorate::replica {

// Lets linearizable reads wait until the store shows every write that was acknowledged before they
// arrived. The leader confirms the ReadIndex in raft/read_index.h.
//
// One ReadIndex round is in progress at a time. A round serves only the reads that were waiting
// when it started. Later reads share the next round.
class ReadIndexQueue {
 public:
  explicit ReadIndexQueue(Context& context);

  void Add(Done done);
  // Starts a round, or repeats a request that may have been lost.
  void Flush();
  void OnConfirmed(const raft::ConfirmedRead& read);
  // Releases the reads whose ReadIndex is applied. If that takes long, it continues in the next
  // step.
  void Release();

  void Expire();
  void FailAll(const absl::Status& status);

 private:
  struct Waiter {
    // The first round that starts after this read arrived.
    uint64_t round;
    // The ReadIndex. Set once that round is confirmed.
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
