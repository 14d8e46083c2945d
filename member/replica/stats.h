#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include "member/common/base/clock.h"

namespace quorate::replica {

// Durations in etcd's buckets: up to 1 ms, doubling to 8.192 s, and then the rest.
struct DurationHistogram {
  static constexpr Duration kFirstBound = std::chrono::milliseconds(1);

  // Not cumulative.
  std::array<uint64_t, 15> counts{};
  Duration sum{};

  void Add(Duration duration) {
    size_t bucket = 0;
    while (bucket + 1 < counts.size() && duration > kFirstBound * (1 << bucket)) ++bucket;
    ++counts[bucket];
    sum += duration;
  }
};

// What a replica has done since its process started.
struct Stats {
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
  // Keys that were put and deleted, and requests that this member received.
  uint64_t puts = 0;
  uint64_t deletes = 0;
  uint64_t ranges = 0;
  uint64_t txns = 0;
  bool reclaiming = false;
  DurationHistogram log_syncs;
  DurationHistogram state_commits;
};

}  // namespace quorate::replica
