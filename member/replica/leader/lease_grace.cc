#include "member/replica/leader/lease_grace.h"

#include <algorithm>
#include <utility>

namespace quorate::replica {
namespace {

constexpr size_t kStallsKept = 8;
// After the leader has applied an entry, a follower may need this many times as long for it.
constexpr int kSlowerFollower = 3;
// A silent follower's clients may have died with it, and other clients may wait for their locks.
constexpr int kElectionTimeoutsUntilDead = 5;

}  // namespace

LeaseGrace::LeaseGrace(Duration heartbeat_interval, Duration election_timeout, Instant now)
    : heartbeat_interval_(heartbeat_interval),
      election_timeout_(election_timeout),
      usual_silence_(2 * heartbeat_interval),
      now_(now) {}

void LeaseGrace::Note(Stalls& stalls, Instant start, Instant end) {
  // The list stays sorted by decreasing length, so short stalls never push out a long stall.
  std::erase_if(stalls, [&](const Stall& old) {
    return old.length <= end - start || old.end + old.length <= end;
  });
  if (stalls.size() == kStallsKept) stalls.pop_back();
  stalls.push_back({end, end - start});
}

void LeaseGrace::Observe(Instant now, std::span<const raft::PeerView> followers) {
  const Instant before = std::exchange(now_, now);
  if (now - before > heartbeat_interval_) {
    Note(stalls_, before, now);
    busy_until_ = std::max(busy_until_, now + kSlowerFollower * (now - before));
  }
  std::erase_if(followers_, [&](const auto& known) {
    return std::ranges::find(followers, known.first, &raft::PeerView::id) == followers.end();
  });
  for (const raft::PeerView& view : followers) {
    // The follower's connection has closed, or it never responded. Its clients use other members.
    if (!view.active && view.silence < election_timeout_) {
      followers_.erase(view.id);
    } else if (view.active || followers_.contains(view.id)) {
      Observe(view, before, followers_[view.id]);
    }
  }
}

void LeaseGrace::Observe(const raft::PeerView& view, Instant before, Follower& follower) {
  const Instant heard_at = now_ - view.silence;
  const Instant silent_from = std::exchange(follower.heard_at, heard_at);
  if (heard_at - silent_from > usual_silence_ && before < follower.dead_at) {
    Note(before < follower.busy_until ? stalls_ : follower.stalls, silent_from, heard_at);
  }
  // Later stalls of a busy leader must not extend the wait for a dead follower.
  if (before - heard_at > usual_silence_) return;
  follower.busy_until = busy_until_;
  follower.dead_at =
      std::max(heard_at, busy_until_) + kElectionTimeoutsUntilDead * election_timeout_;
}

bool LeaseGrace::AwaitsFollower(MemberId relay) const {
  return std::ranges::any_of(followers_, [&](const auto& known) {
    const auto& [id, follower] = known;
    return now_ - follower.heard_at > usual_silence_ &&
           now_ < (id == relay ? follower.dead_at : follower.busy_until);
  });
}

Instant LeaseGrace::Until(MemberId relay, Duration ttl) const {
  Instant until;
  const auto allow_for = [&](const Stalls& stalls) {
    for (const Stall& stall : stalls) {
      until = std::max(until, stall.end + std::min(stall.length, ttl));
    }
  };
  allow_for(stalls_);
  if (const auto follower = followers_.find(relay); follower != followers_.end()) {
    allow_for(follower->second.stalls);
  }
  return until;
}

}  // namespace quorate::replica
