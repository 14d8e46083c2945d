#pragma once

#include <map>
#include <span>
#include <vector>

#include "member/raft/types.h"

namespace quorate::replica {

// Tracks the stalls of a leader and of its followers, during which lease renewals wait unread. From
// those it computes the grace period of a lease that has reached its deadline.
//
// A lease's `relay` is the member that received its last renewal from the client, or zero.
class LeaseGrace {
 public:
  // For a leader that starts to manage leases at `now`.
  LeaseGrace(Duration heartbeat_interval, Duration election_timeout, Instant now);

  // Call it several times in each heartbeat interval. A longer gap is a stall of the leader.
  void Observe(Instant now, std::span<const raft::PeerView> followers);

  // Whether a follower that may hold an unread renewal is silent, and is not yet considered dead.
  bool AwaitsFollower(MemberId relay) const;
  // The end of the grace period, which may be in the past. After a stall, a lease gets as long as
  // the stall lasted, but at most its `ttl`.
  Instant Until(MemberId relay, Duration ttl) const;

 private:
  struct Stall {
    Instant end;
    Duration length;
  };
  using Stalls = std::vector<Stall>;

  struct Follower {
    Instant heard_at;
    // Until this time, the follower may be silent because it applies the entry that stalled the
    // leader. Such a silence affects every lease.
    Instant busy_until;
    Instant dead_at;
    Stalls stalls;
  };

  static void Note(Stalls& stalls, Instant start, Instant end);
  void Observe(const raft::PeerView& view, Instant before, Follower& follower);

  const Duration heartbeat_interval_;
  const Duration election_timeout_;
  // A follower that responds to every heartbeat is never silent for this long.
  const Duration usual_silence_;
  Instant now_;
  // Until this time, a slower follower may still be applying the entry that stalled the leader.
  Instant busy_until_;
  // The stalls that affect every lease.
  Stalls stalls_;
  std::map<MemberId, Follower> followers_;
};

}  // namespace quorate::replica
