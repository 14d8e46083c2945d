#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "member/common/base/clock.h"
#include "member/store/key_entry.h"

namespace quorate::follow {

// Finds the clients that still go to the source directly. A fence would fail their writes, but not
// their reads and keep-alives, so they could go on believing that they hold a lock. No I/O.
//
// Members claim what they have forwarded. What nobody has claimed after kClaimTime is a
// straggler's.
class Stragglers {
 public:
  static constexpr Duration kClaimTime = std::chrono::seconds(2);

  Stragglers(Duration quiet_time, Instant now) : quiet_time_(quiet_time), watching_since_(now) {}

  // Revisions were missed, so nothing is known of the time before.
  void Restart(Instant now) { *this = Stragglers(quiet_time_, now); }

  // `key` is one of the keys that the revision changed. Revisions ascend.
  void OnWrite(store::Revision revision, std::string_view key, Instant now);
  void OnClaim(store::Revision revision);

  struct LeaseSighting {
    int64_t id;
    // In seconds, as LeaseTimeToLive gives them.
    int64_t granted;
    int64_t remaining;
    // An election at the source renews all leases.
    uint64_t source_term;
    Instant asked_at;
  };
  void OnLease(const LeaseSighting& sighting, Instant now);
  void OnLeaseClaim(int64_t id, Instant now);
  void OnLeaseEnd(int64_t id) { leases_.erase(id); }

  // Forgets the other leases too, which ended before they were copied.
  void KeepLeases(Instant now, const std::function<bool(int64_t)>& exists);

  // What stragglers have done lately, in words, and at most a few of each kind.
  std::vector<std::string> Describe(Instant now);

  // Whether it is too early to say that Describe has everything that happened up to `time`.
  bool Undecided(Instant time, Instant now);

 private:
  struct Write {
    std::string key;
    Instant at;
  };

  struct Lease {
    Duration ttl{};
    uint64_t source_term = 0;
    // When the source last granted or renewed it: as first seen in that term, and as last seen.
    std::optional<Instant> first_renewal;
    Instant renewal;
    Instant seen_at;
    std::optional<Instant> claimed_at;
    // Since when a renewal has been known that no claim covers.
    std::optional<Instant> unclaimed_since;
  };

  void Advance(Instant now);
  bool IsSuspect(const Lease& lease, Instant now) const;

  Duration quiet_time_;
  Instant watching_since_;
  store::Revision last_revision_ = 0;
  absl::btree_map<store::Revision, Write> unclaimed_;
  absl::btree_set<store::Revision> claimed_early_;
  // The latest, each key once.
  std::deque<Write> found_;
  absl::btree_map<int64_t, Lease> leases_;
};

}  // namespace quorate::follow
