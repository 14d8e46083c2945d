#include "operator/kube/election.h"

#include <utility>

#include "member/common/base/check.h"

namespace quorate::kube {

Election::Election(std::string identity, ElectionTimings timings)
    : identity_(std::move(identity)), timings_(timings) {
  QUORATE_CHECK(!identity_.empty(), "a candidate needs an identity");
  QUORATE_CHECK(timings.retry < timings.renew_deadline && timings.renew_deadline < timings.lease,
                "election timings are out of order: retry_ms={} renew_deadline_ms={} lease_ms={}",
                Milliseconds(timings.retry), Milliseconds(timings.renew_deadline),
                Milliseconds(timings.lease));
}

bool Election::ShouldAcquire(const std::optional<LeaseView>& lease, Instant now) {
  const std::string version = lease ? lease->version : "";
  if (version != seen_version_) {
    seen_version_ = version;
    changed_at_ = now;
  }
  // The holder may not know that its Lease was deleted, so it still gets the usual time to stop.
  if (lease) {
    const bool taken = !lease->holder.empty() && lease->holder != identity_;
    const bool has_duration = lease->duration.count() > 0;
    other_lease_lasts_ = !taken ? Duration() : has_duration ? lease->duration : timings_.lease;
    if (taken) Resign();
  }
  return now - changed_at_ >= other_lease_lasts_;
}

void Election::Acquired(Instant sent_at) {
  acquired_at_ = sent_at;
  other_lease_lasts_ = Duration();
}

void Election::Resign() { acquired_at_.reset(); }

bool Election::Leads(Instant now) const {
  return acquired_at_ && now - *acquired_at_ < timings_.renew_deadline;
}

}  // namespace quorate::kube
