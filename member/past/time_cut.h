#pragma once

#include <cstdint>
#include <optional>

#include "member/common/base/status.h"
#include "member/store/key_entry.h"

namespace quorate::past {

// Finds the revision that was the newest at a time, and never guesses. No I/O.
class TimeCut {
 public:
  // `compacted` is the store's. Only the changes from there on are added.
  TimeCut(uint64_t time_ms, store::Revision compacted)
      : time_ms_(time_ms), before_(compacted <= 1 ? 1 : 0) {}

  // In the order of the history. The time is unset if it is unknown.
  void Add(store::Revision revision, std::optional<uint64_t> time_ms);

  // OutOfRange: the changes around that time are compacted, or have no time.
  // FailedPrecondition: the clock has passed that time more than once.
  absl::StatusOr<store::Revision> Result() const;

 private:
  const uint64_t time_ms_;
  // The last revision that is known to be at the time or before it, the first that is known to be
  // after it, and the first with no time between those two. Each is zero if there is none.
  store::Revision before_;
  store::Revision after_ = 0;
  store::Revision unknown_ = 0;
};

}  // namespace quorate::past
