// Uses object names to find the times that are ambiguous because leaders' clocks disagreed. No I/O.
#pragma once

#include <optional>
#include <vector>

#include "member/backup/archive/layout.h"

namespace quorate::archive {

// Each time in [from_ms, to_ms) may refer to several points.
struct Ambiguity {
  uint64_t from_ms = 0;
  uint64_t to_ms = 0;
  // A clock went back after this point, to `back_to_ms`.
  Point last;
  uint64_t back_to_ms = 0;
};

class ClockRecord {
 public:
  // Feed it one history, oldest timeline first: each timeline's snapshots, and then its changes in
  // order.
  void BeginTimeline(std::vector<ObjectInfo> snapshots);
  void AddChanges(const ObjectInfo& changes);

  // The ambiguity that includes `time_ms`, if any. `now_ms` is the caller's clock, and counts as
  // evidence too: no point can be in the future.
  std::optional<Ambiguity> Find(uint64_t time_ms, uint64_t now_ms);

 private:
  // A run of points with no clock jump between them. See IsSteadyStep.
  struct SteadyRun {
    uint64_t since_ms = 0;
    Point last;
    // The first and last times in the run that the bucket's clock confirms.
    std::optional<uint64_t> first_confirmed_ms;
    std::optional<uint64_t> last_confirmed_ms;
  };

  void AddSnapshotsThrough(uint64_t index);
  void Add(uint64_t since_ms, const Point& last);
  std::optional<uint64_t> TrustedTimeBefore(size_t later, uint64_t step_ms) const;
  std::optional<uint64_t> TrustedTimeAfter(size_t later, uint64_t step_ms) const;
  bool JumpsTo(size_t run, uint64_t step_ms) const;
  Ambiguity AroundStepBack(size_t later) const;

  std::vector<SteadyRun> runs_;
  // Format 1 hid a step back: its times stood still until the clock had caught up.
  std::vector<Ambiguity> standstills_;
  uint64_t before_last_ms_ = 0;

  // These three describe the timeline that is being added.
  std::vector<ObjectInfo> snapshots_;
  size_t next_snapshot_ = 0;
  uint64_t reached_ = 0;
};

}  // namespace quorate::archive
