#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace quorate::net {

// Decides whether a connection holds memory because its client hardly reads or sends.
class StallMeter {
 public:
  // Call it in each sweep. `waiting` is the memory that is held for the client, and `moved` is the
  // traffic since the last sweep. `paused_by_server` means that any delay is the server's own.
  void Measure(size_t waiting, uint64_t moved, bool paused_by_server) {
    const size_t throughout = std::min(waiting, std::exchange(waiting_, waiting));
    const bool slow =
        !paused_by_server && moved < std::min(throughout / kSweepsToMove, kFairTraffic);
    slow_sweeps_ = slow ? slow_sweeps_ + 1 : 0;
    stalled_ = slow_sweeps_ >= kSweepsToStall ? throughout : 0;
  }

  // The bytes held from one sweep to the next. Zero unless the connection is stalled.
  size_t stalled() const { return stalled_; }

 private:
  // A connection is slow if, at its current rate, the bytes held for it would take more than this
  // many sweeps to transfer.
  static constexpr size_t kSweepsToMove = 32;
  // A connection that transfers this much in one sweep is never slow.
  static constexpr size_t kFairTraffic = 1 << 20;
  // More than one, because a single slow sweep may be the server's own fault.
  static constexpr int kSweepsToStall = 2;

  size_t waiting_ = 0;
  int slow_sweeps_ = 0;
  size_t stalled_ = 0;
};

}  // namespace quorate::net
