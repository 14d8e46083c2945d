#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "member/common/api/membership.pb.h"
#include "member/common/base/histogram.h"
#include "member/common/base/ids.h"
#include "member/store/store.h"

// The histograms here have the buckets of etcd's metrics.
namespace quorate::replica {

// Durations in seconds, with a histogram for each `Kind` that has occurred.
template <typename Kind>
class DurationsBy {
 public:
  DurationsBy(double first_bound, size_t bounds) : empty_(first_bound, bounds) {}

  void Add(Kind kind, Duration duration) {
    all_.try_emplace(kind, empty_).first->second.AddSeconds(duration);
  }
  const std::map<Kind, Histogram>& all() const { return all_; }

 private:
  Histogram empty_;
  std::map<Kind, Histogram> all_;
};

// The snapshots to one peer, or from one peer.
struct TransferStats {
  uint64_t in_flight = 0;
  uint64_t successes = 0;
  uint64_t failures = 0;
  Histogram seconds{0.1, 10};
};

// Counts one snapshot transfer, on the event loop. It has failed if it ends without Succeed.
class TransferMeter {
 public:
  TransferMeter(TransferStats& stats, Instant now) : stats_(&stats), start_(now) {
    ++stats.in_flight;
  }

  // Call it at most once.
  void Succeed(Instant now);
  Instant start() const { return start_; }

 private:
  struct Fail {
    void operator()(TransferStats* stats) const;
  };

  std::unique_ptr<TransferStats, Fail> stats_;
  Instant start_;
};

// A compaction is a sweep, which takes one step in each commit of the store.
struct CompactionStats {
  // When the compaction that is in progress began.
  std::optional<Instant> began;
  // When the last one ended.
  WallTime ended;
  Histogram total_ms{100, 14};
  // The commits that took a step, and those of them that pruned the index.
  Histogram pause_ms{1, 13};
  Histogram index_pause_ms{0.5, 14};
};

// What a replica has done since it was opened.
struct Stats {
  // Adds what a batch did. Only the leader counts expiries, so that a sum over members is right.
  void Add(const store::AppliedBatch& batch, bool leading);
  // Forgets the transfers of peers that have left.
  void KeepPeers(const api::Configuration& configuration);

  uint64_t leader_changes = 0;
  // Times that the event loop was blocked for over two heartbeat intervals while this member led.
  uint64_t late_heartbeats = 0;
  // Times that a peer lacked entries which it had acknowledged to this member.
  uint64_t peer_losses = 0;
  uint64_t proposals_pending = 0;
  uint64_t proposals_failed = 0;
  uint64_t reads_failed = 0;
  // ReadIndex requests that had to be repeated.
  uint64_t slow_reads = 0;
  // Batches that took over 100 ms to apply.
  uint64_t slow_applies = 0;
  // The bytes that the scrub has read, its completed passes, and its abandoned passes.
  uint64_t scrub_bytes = 0;
  uint64_t scrub_passes = 0;
  uint64_t scrub_errors = 0;
  store::KeyActivity keys;
  uint64_t watch_events = 0;
  // One value for each lease that was granted.
  Histogram lease_ttls{1, 24};
  uint64_t leases_revoked = 0;
  uint64_t leases_expired = 0;
  uint64_t leases_renewed = 0;
  // The requests for a promotion that this member has decided as the leader.
  uint64_t promotions = 0;
  std::map<api::Refusal::Reason, uint64_t> promotions_refused;

  DurationsBy<store::Operation> applies{0.0001, 20};
  // From their arrival at this member to their result.
  DurationsBy<store::Operation> writes{0.001, 14};
  // These three are by success. The last is without the wait for a quorum.
  DurationsBy<bool> range_requests{0.001, 14};
  DurationsBy<bool> read_only_txns{0.001, 14};
  DurationsBy<bool> range_lookups{0.0001, 20};

  bool reclaiming = false;
  uint64_t log_bytes = 0;
  // The entries that this member has read from its disk for other members.
  uint64_t log_entries_read = 0;
  Histogram log_syncs{0.001, 14};
  Histogram state_commits{0.001, 14};
  Histogram state_flushes{0.001, 14};
  Histogram reclaims{0.1, 13};
  Histogram hashes{0.01, 15};
  Histogram revision_hashes{0.01, 15};
  CompactionStats compactions;

  // Snapshots for clients.
  Histogram exports{0.01, 17};
  // Snapshots from the leader, until they are on disk.
  Histogram snapshot_saves{0.1, 10};
  std::map<MemberId, TransferStats> snapshots_to;
  std::map<MemberId, TransferStats> snapshots_from;
};

}  // namespace quorate::replica
