#pragma once

#include <optional>

#include "member/common/api/kv.pb.h"
#include "member/replica/replica.h"

namespace quorate::requests {

// Counts and times one read of keys, from the time that it is made.
class ReadMeter {
 public:
  explicit ReadMeter(replica::Replica& replica) : replica_(replica), arrived_(Now()) {}

  // The store is as fresh as the read needs it.
  void Begin() { began_ = Now(); }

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

  replica::Replica& replica_;
  const Instant arrived_;
  std::optional<Instant> began_;
};

}  // namespace quorate::requests
