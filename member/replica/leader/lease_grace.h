#pragma once

#include <map>
#include <span>
#include <vector>

#include "member/raft/types.h"

namespace quorate::replica {

// Follows the stalls of a leader and of its followers, during which renewals wait unread, and says
// how long a lease whose time is up should be spared for them.
//
// A lease's `relay` is the member that took its last renewal, or zero.
class LeaseGrace {
 public:
  // For a leader that takes charge at `now`.
  LeaseGrace(Duration heartbeat_interval, Duration election_timeout, Instant now);

  // Call it several times in each heartbeat interval. A longer gap is a stall of the leader.
  void Observe(Instant now, std::span<const raft::PeerView> followers);

  // Whether a follower that may hold a renewal is silent, and not yet taken for dead.
  bool AwaitsFollower(MemberId relay) const;
  // A holder gets as long again as a stall has lasted, up to its `ttl`. It may be in the past.
  Instant Until(MemberId relay, Duration ttl) const;

 private:
  struct Stall {
    Instant end;
    Duration length;
  };
  using Stalls = std::vector<Stall>;

  struct Follower {
    Instant heard_at;
    // Until then its silence may be the work that stalled the leader, and concerns every lease.
    Instant busy_until;
    Instant dead_at;
    Stalls stalls;
  };

  static void Note(Stalls& stalls, Instant start, Instant end);
  void Observe(const raft::PeerView& view, Instant before, Follower& follower);

  const Duration heartbeat_interval_;
  const Duration election_timeout_;
  // A follower that answers every heartbeat is never silent for this long.
  const Duration usual_silence_;
  Instant now_;
  // Until then a slower follower may still be applying what stalled the leader.
  Instant busy_until_;
  // Those that concern every lease.
  Stalls stalls_;
  std::map<MemberId, Follower> followers_;
};

}  // namespace quorate::replica
