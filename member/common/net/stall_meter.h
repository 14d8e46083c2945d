#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace quorate::net {

// Decides whether a connection sits on memory because its client hardly reads or sends.
class StallMeter {
 public:
  // Call it in each sweep, with the bytes that wait for the client and those that have moved since
  // the last. `excused` says that the server itself is holding the connection back.
  void Measure(size_t waiting, uint64_t moved, bool excused) {
    const size_t throughout = std::min(waiting, std::exchange(waiting_, waiting));
    const bool slow = !excused && moved < std::min(throughout / kSweepsToMove, kFairTraffic);
    slow_sweeps_ = slow ? slow_sweeps_ + 1 : 0;
    stalled_ = slow_sweeps_ >= kSweepsToStall ? throughout : 0;
  }

  // What it has held from one sweep to the next. Zero unless it is stalled.
  size_t stalled() const { return stalled_; }

 private:
  // It is slow if, at its pace, what is held for it would take this many sweeps to move.
  static constexpr size_t kSweepsToMove = 32;
  // One that moves this much in a sweep never is. One slow sweep may be the server's own fault.
  static constexpr size_t kFairTraffic = 1 << 20;
  static constexpr int kSweepsToStall = 2;

  size_t waiting_ = 0;
  int slow_sweeps_ = 0;
  size_t stalled_ = 0;
};

}  // namespace quorate::net
