#include "member/replica/stats.h"

#include "member/raft/membership.h"

namespace quorate::replica {

void TransferMeter::Succeed(Instant now) {
  TransferStats* stats = stats_.release();
  --stats->in_flight;
  ++stats->successes;
  stats->seconds.AddSeconds(now - start_);
}

void TransferMeter::Fail::operator()(TransferStats* stats) const {
  --stats->in_flight;
  ++stats->failures;
}

void Stats::Add(const store::AppliedBatch& batch, bool leading) {
  keys += batch.key_activity;
  for (const int64_t ttl : batch.lease_activity.granted_ttls) {
    lease_ttls.Add(static_cast<double>(ttl));
  }
  leases_revoked += batch.lease_activity.revoked;
  if (leading) leases_expired += batch.lease_activity.expired;
}

void Stats::KeepPeers(const api::Configuration& configuration) {
  // A TransferMeter points to the entry of a transfer in flight.
  const auto has_left = [&configuration](const auto& peer) {
    return peer.second.in_flight == 0 && raft::FindMember(configuration, peer.first) == nullptr;
  };
  std::erase_if(snapshots_to, has_left);
  std::erase_if(snapshots_from, has_left);
}

}  // namespace quorate::replica
