#pragma once

#include <algorithm>

#include "member/common/base/clock.h"

namespace quorate::replica {

// Shares the event loop between applying entries and the sweep of compacted history. The sweep gets
// all the time while nothing is written, and otherwise about a twentieth. If the next compaction
// comes before it has ended, it is behind, and runs at full speed to its end.
class SweepPace {
 public:
  // What the next commit of the store should do.
  struct Turn {
    bool apply = false;
    bool sweep = false;
  };

  // Call it only during a sweep. `urgent` means that the space is needed soon.
  Turn Next(Instant now, bool entries_wait, bool urgent) const {
    if (urgent || behind_) return {.apply = true, .sweep = true};
    const bool sweep = applied_ ? now >= rest_until_ : !entries_wait;
    return {.apply = entries_wait && !sweep, .sweep = sweep};
  }

  void OnTurn(Turn turn, Instant start, Instant end) {
    if (turn.apply) {
      applied_ = true;
      return;
    }
    if (applied_) swept_ = {};
    applied_ = false;
    swept_ += end - start;
    rest_until_ = end + std::min(kRestPerWork * swept_, kLongestRest);
  }

  void SetBehind(bool behind) { behind_ = behind; }

 private:
  static constexpr int kRestPerWork = 19;
  // A long sweep of an idle member earns no longer rest than this.
  static constexpr Duration kLongestRest = std::chrono::milliseconds(50);

  bool behind_ = false;
  // Whether entries were applied since the sweep's last turn.
  bool applied_ = false;
  // The time of the sweep's last run of turns.
  Duration swept_{};
  Instant rest_until_;
};

}  // namespace quorate::replica
