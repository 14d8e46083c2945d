#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <functional>
#include <utility>

#include "member/replica/barriers.h"
#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// The leader's side of leases: their deadlines, which live in its memory alone.
//
// A new leader gives each lease its whole TTL again, or what was left at its last checkpoint, and
// one election timeout more. So a change of leader never ends a lease early.
class Lessor {
 public:
  using Answer = std::function<void(api::PeerMessage::LeaseAnswer)>;

  Lessor(Context& context, Proposals& proposals, Barriers& barriers)
      : context_(context), proposals_(proposals), barriers_(barriers) {}

  // Answers only as a leader that a quorum has confirmed since the question came, and not about a
  // lease whose end is on its way through the log. Whoever gets no answer asks again.
  void Ask(const api::PeerMessage::LeaseQuestion& question, Answer answer);

  void OnApplied();
  void Tick();

 private:
  struct Timer {
    Instant deadline;
    // When to look at it next: at its deadline, or for a checkpoint before that.
    Instant due;
    // The log may say that less than its whole TTL is left.
    bool checkpointed = false;
    bool expiring = false;
  };

  bool InCharge();
  void Start(const api::LeaseRecord& lease, Duration extra);
  void Schedule(int64_t id, Timer& timer, Instant due);
  void Schedule(int64_t id, Timer& timer);
  void Forget(int64_t id);
  void Reply(const api::PeerMessage::LeaseQuestion& question, const Answer& answer);
  api::Command NewDecisions() const;

  Context& context_;
  Proposals& proposals_;
  Barriers& barriers_;
  // The term that the timers belong to.
  Term term_{};
  absl::btree_map<int64_t, Timer> timers_;
  absl::btree_set<std::pair<Instant, int64_t>> agenda_;
};

}  // namespace quorate::replica
