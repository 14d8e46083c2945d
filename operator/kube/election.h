// The rules of leader election on a Lease, without I/O. Elector carries them out.
#pragma once

#include <optional>
#include <string>

#include "member/common/base/clock.h"

namespace quorate::kube {

// They must satisfy retry < renew_deadline < lease. The gap between the last two is the time that
// a former leader's last act has to land before a successor starts.
struct ElectionTimings {
  std::chrono::seconds lease{15};                      // Others wait this long for a silent leader.
  Duration renew_deadline = std::chrono::seconds(10);  // A leader acts this long after a renewal.
  Duration retry = std::chrono::seconds(2);            // Between renewals, and between looks.
};

// What a candidate reads from the Lease.
struct LeaseView {
  std::string holder;  // Empty if it was released.
  std::chrono::seconds duration{};
  std::string version;
};

// One candidate's knowledge. It compares only readings of its own clock, never the Lease's time
// stamps, so the candidates' clocks need not agree.
class Election {
 public:
  Election(std::string identity, ElectionTimings timings);

  // Takes what a read that ended at `now` found, and says whether to write the Lease in our name.
  bool ShouldPvc(const std::optional<LeaseView>& lease, Instant now);

  // A write in our name succeeded. Others may count from any moment after it was sent.
  void Claimed(Instant sent_at);

  void Resign();

  bool Leads(Instant now) const;

 private:
  std::string identity_;
  ElectionTimings timings_;
  std::string seen_version_;  // Empty if there was no Lease.
  Instant changed_at_;
  Duration rival_lasts_{};  // How long after `changed_at_` another holder may still act.
  std::optional<Instant> claimed_at_;
};

}  // namespace quorate::kube
