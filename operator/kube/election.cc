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

bool Election::ShouldPvc(const std::optional<LeaseView>& lease, Instant now) {
  const std::string version = lease ? lease->version : "";
  if (version != seen_version_) {
    seen_version_ = version;
    changed_at_ = now;
  }
  // Deleting the Lease does not tell its holder, who is given the usual time to stop.
  if (lease) {
    const bool taken = !lease->holder.empty() && lease->holder != identity_;
    const bool says_how_long = lease->duration.count() > 0;
    rival_lasts_ = !taken ? Duration() : says_how_long ? lease->duration : timings_.lease;
    if (taken) Resign();
  }
  return now - changed_at_ >= rival_lasts_;
}

void Election::Claimed(Instant sent_at) {
  claimed_at_ = sent_at;
  rival_lasts_ = Duration();
}

void Election::Resign() { claimed_at_.reset(); }

bool Election::Leads(Instant now) const {
  return claimed_at_ && now - *claimed_at_ < timings_.renew_deadline;
}

}  // namespace quorate::kube
