#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include "member/common/base/clock.h"

namespace quorate::replica {

// Group commit: decides when the leader appends the commands that wait. A batch costs each member a
// sync and several messages, whatever its size. So under a steady stream of writes, batches are
// kept kInterval apart.
//
// Callers who wait for their own writes would only be slowed by that. They all come back soon after
// a batch, so the pacer holds batches only while commands keep joining them to the end.
class BatchPacer {
 public:
  static constexpr Duration kInterval = std::chrono::milliseconds(2);
  // A larger batch would save little more.
  static constexpr size_t kFullBatch = 64;

  // Call it in each step in which commands wait. `overlapping` says that earlier commands are not
  // committed yet. Returns when to ask again at the latest, or nothing to append them all now.
  std::optional<Instant> HoldUntil(Instant now, size_t waiting, bool overlapping);

 private:
  Instant next_batch_;
  Instant next_trial_;
  // How many more batches may be held in vain.
  int credit_ = 0;
  // The size of the batch that is held, and whether it has grown late in the interval.
  size_t held_ = 0;
  bool grew_late_ = false;
};

}  // namespace quorate::replica
