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

// The leader's side of leases. It keeps their deadlines, which exist only in the leader's memory.
//
// A new leader gives each lease its full TTL again, or the remaining TTL of its last checkpoint,
// plus one election timeout. So a leader change never expires a lease early.
//
// A stall does not expire a lease early either. A renewal moves the deadline as soon as it arrives,
// and a lease gets a grace period while a renewal may be waiting unread (lease_grace.h). A lease
// gets only a few grace periods in a row, so a dead client's lease expires even on a busy cluster.
class Lessor {
 public:
  using Respond = std::function<void(api::PeerMessage::LeaseAnswer)>;

  Lessor(Context& context, Proposals& proposals, ReadIndexQueue& read_index_queue)
      : context_(context), proposals_(proposals), read_index_queue_(read_index_queue) {}

  // Responds only after a quorum has confirmed this leader since the query arrived, and never for a
  // lease whose expiry is already proposed. A caller that gets no response must retry. `from` is
  // the member that received the request from the client.
  void Query(MemberId from, const api::PeerMessage::LeaseQuestion& question, Respond respond);

  void OnApplied();
  void Tick();

 private:
  struct Timer {
    Duration ttl;
    // A grace period moves it.
    Instant deadline;
    Instant checkpoint_at;
    MemberId relay{};
    // How many checkpoints have been proposed.
    uint32_t checkpoints = 0;
    // The grace periods since the last renewal.
    uint8_t grace_count = 0;
    // The log may hold a checkpoint with less than the full TTL.
    bool checkpointed = false;
    bool expiring = false;
  };
  using Schedule = absl::btree_set<std::pair<Instant, int64_t>>;

  // The leader's lease state for one term.
  struct TermState {
    Term term;
    LeaseGrace grace;
    absl::btree_map<int64_t, Timer> timers;
    // One schedule for each power of two of the TTL, so that a short lease, such as a lock's, does
    // not wait behind many long leases. A lease whose expiry is proposed is in no schedule.
    std::array<Schedule, std::bit_width(uint64_t{store::Leases::kMaxTtl}) + 1> deadlines;
    Schedule checkpoints;
    // The number of leases and keys whose expiry is proposed and not yet applied.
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
