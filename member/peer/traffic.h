#pragma once

#include <prometheus/histogram.h>

#include <cstdint>
#include <vector>

namespace quorate::peer {

// What has passed between this member and one of its peers.
struct Traffic {
  // From 0.1 ms, doubling to 3.2768 s.
  static std::vector<double> RoundTripBounds() {
    std::vector<double> bounds;
    for (int i = 0; i < 16; ++i) bounds.push_back((1 << i) / 10000.0);
    return bounds;
  }

  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  // Messages that were dropped because there was no connection, or its queue was full.
  uint64_t send_failures = 0;
  // Messages that could not be decoded.
  uint64_t receive_failures = 0;
  // Times that the last connection was lost.
  uint64_t disconnects = 0;
  prometheus::Histogram round_trip_seconds{RoundTripBounds()};
};

}  // namespace quorate::peer
