// The rules of leader election on a Lease, without I/O. Elector carries them out.
#pragma once

#include <optional>
#include <string>

#include "member/common/base/clock.h"

namespace quorate::kube {

// These must satisfy retry < renew_deadline < lease. The gap between the last two is the time for a
// former leader's last write to arrive before the next leader starts.
struct ElectionTimings {
  std::chrono::seconds lease{15};                      // Others wait this long for a silent leader.
  Duration renew_deadline = std::chrono::seconds(10);  // A leader acts this long after a renewal.
  Duration retry = std::chrono::seconds(2);            // Between reads or renewals of the Lease.
};

// What a candidate reads from the Lease.
struct LeaseView {
  std::string holder;  // Empty if it was released.
  std::chrono::seconds duration{};
  std::string version;
};

// One candidate's view of the election. It compares only readings of its own clock, and never the
// Lease's timestamps, so the candidates' clocks need not agree.
class Election {
 public:
  Election(std::string identity, ElectionTimings timings);

  // Takes the result of a read that ended at `now`. Returns whether to acquire or renew the Lease.
  bool ShouldAcquire(const std::optional<LeaseView>& lease, Instant now);

  // Records that we acquired or renewed the Lease. Other candidates may start their timers at any
  // moment after the write was sent.
  void Acquired(Instant sent_at);

  void Resign();

  bool Leads(Instant now) const;

 private:
  std::string identity_;
  ElectionTimings timings_;
  std::string seen_version_;  // Empty if there was no Lease.
  Instant changed_at_;
  Duration other_lease_lasts_{};  // How long after `changed_at_` another holder may still act.
  std::optional<Instant> acquired_at_;
};

}  // namespace quorate::kube
