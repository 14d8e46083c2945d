#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <array>
#include <bit>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/leader/lease_grace.h"
#include "member/replica/proposals.h"
#include "member/replica/read_index_queue.h"

namespace quorate::replica {

// The leader's side of leases: their deadlines, which live in its memory alone.
//
// A new leader gives each lease its whole TTL again, or what was left at its last checkpoint, and
// one election timeout more. So a change of leader never ends a lease early.
//
// Nor does a stall. A renewal moves the deadline as soon as it arrives, and a lease whose time is
// up is spared while one may be waiting unread (lease_grace.h). That happens only a few times in a
// row, so a dead holder's lease ends however busy the cluster is.
class Lessor {
 public:
  using Respond = std::function<void(api::PeerMessage::LeaseAnswer)>;

  Lessor(Context& context, Proposals& proposals, ReadIndexQueue& read_index_queue)
      : context_(context), proposals_(proposals), read_index_queue_(read_index_queue) {}

  // Answers only as a leader that a quorum has confirmed since the question came, and not about a
  // lease whose end is on its way through the log. Whoever gets no answer asks again. `from` is
  // the member that took the question from its client.
  void Query(MemberId from, const api::PeerMessage::LeaseQuestion& question, Respond respond);

  void OnApplied();
  void Tick();

 private:
  struct Timer {
    Duration ttl;
    // It is moved on when the lease is spared.
    Instant deadline;
    Instant checkpoint_at;
    MemberId relay{};
    // How many checkpoints have been proposed.
    uint32_t checkpoints = 0;
    // Since the last renewal.
    uint8_t grace_count = 0;
    // The log may say that less than its whole TTL is left.
    bool checkpointed = false;
    bool expiring = false;
  };
  using Schedule = absl::btree_set<std::pair<Instant, int64_t>>;

  // All that a leader knows in one term.
  struct TermState {
    Term term;
    LeaseGrace grace;
    absl::btree_map<int64_t, Timer> timers;
    // By the power of two of the TTL, so that a lock does not wait for a crowd of leases to which a
    // second means nothing. One whose end is on its way through the log is in none.
    std::array<Schedule, std::bit_width(uint64_t{store::Leases::kMaxTtl}) + 1> deadlines;
    Schedule checkpoints;
    // The leases and keys whose end is on its way through the log.
    size_t expiring_weight = 0;
    bool checkpointing = false;
  };

  bool IsPrimary();
  bool IsPrimaryIn(Term term) { return IsPrimary() && state_->term == term; }
  Timer* Find(int64_t id);
  void Start(const api::LeaseRecord& lease, Duration extra);
  void Renew(int64_t id, Timer& timer);
  void SetDeadline(int64_t id, Timer& timer, Instant deadline);
  void ScheduleCheckpoint(int64_t id, Timer& timer);
  void Forget(int64_t id);
  bool GrantGrace(int64_t id, Timer& timer);
  Schedule& DeadlinesOf(const Timer& timer);
  std::optional<int64_t> TakeExpired(int& checks_left);
  void Expire();
  void ProposeExpiries(std::vector<int64_t> ids, size_t weight);
  void ProposeCheckpoints();
  void Reply(const api::PeerMessage::LeaseQuestion& question, const Respond& respond);
  api::Command NewDecisions() const;

  Context& context_;
  Proposals& proposals_;
  ReadIndexQueue& read_index_queue_;
  std::optional<TermState> state_;
};

}  // namespace quorate::replica
