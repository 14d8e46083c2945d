#pragma once

#include <optional>

#include "member/common/api/kv.pb.h"
#include "member/replica/replica.h"

namespace quorate::requests {

// Counts and times one read of keys, from the time that it is made.
class ReadMeter {
 public:
  explicit ReadMeter(replica::Replica& replica)
      : replica_(replica), arrived_(Now()), waits_at_arrival_(replica.waits().Read(arrived_)) {}

  // The store is as fresh as the read needs it.
  void Begin() {
    began_ = Now();
    CountCatchingUp(*began_);
  }

  // Runs `work`, and adds its time to `phase`. The thread that has the read may call it.
  auto Time(replica::WaitClock::Phase phase, const auto& work) {
    const Instant start = Now();
    auto result = work();
    phases_.*phase += Now() - start;
    return result;
  }

  const RequestPhases& phases() {
    if (!began_) CountCatchingUp(Now());
    return phases_;
  }

  void End(const etcdserverpb::RangeRequest& /*request*/, const auto& /*response*/,
           const absl::Status& status) const {
    replica::Stats& stats = replica_.stats();
    const Instant now = Now();
    stats.range_requests.Add(status.ok(), now - arrived_);
    // Only an error about the revision comes from the store itself.
    if (!began_ || !(status.ok() || absl::IsOutOfRange(status))) return;
    ++stats.keys.ranges;
    stats.range_lookups.Add(status.ok(), now - *began_);
  }

  void End(const etcdserverpb::TxnRequest& request, const etcdserverpb::TxnResponse& response,
           const absl::Status& status) const {
    replica_.stats().read_only_txns.Add(status.ok(), Now() - arrived_);
    if (status.ok()) replica_.stats().keys += store::ActivityOf(request, response);
  }

 private:
  Instant Now() const { return replica_.environment().clock.Now(); }

  // A read does not wait for this member's log, however busy that is.
  void CountCatchingUp(Instant now) {
    phases_.apply = replica_.waits().Since(waits_at_arrival_, now).apply;
    phases_.quorum = now - arrived_ - phases_.apply;
  }

  replica::Replica& replica_;
  const Instant arrived_;
  const RequestPhases waits_at_arrival_;
  RequestPhases phases_;
  std::optional<Instant> began_;
};

}  // namespace quorate::requests
