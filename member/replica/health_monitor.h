#pragma once

#include <optional>

#include "member/replica/context.h"

namespace quorate::replica {

// Judges whether this member is fit to serve and to lead, and acts when it is not.
//
// | Trouble                      | The member                                                  |
// | A write to its disk hangs    | Is stalled: it hands over, falls silent and refuses clients |
// | Its loop is starved of CPU   | Hands over, if another voter is better off                  |
// | A CORRUPT alarm names it     | The same, and serves no data                                |
class HealthMonitor {
 public:
  // `on_change` is called when stalled() or corrupt() has changed.
  HealthMonitor(Context& context, std::function<void()> on_change)
      : context_(context), on_change_(std::move(on_change)) {}

  // `waiting_since` is when the oldest write to the disk that is still under way began.
  void Tick(std::optional<Instant> waiting_since);

  // Call it after the store has changed.
  void ReadAlarms();
  // Another member's state is known to be the same.
  void OnDigestVerified();

  // A write to the log has ended. A stall lasts until one ends in good time.
  void OnLogWritten(Duration took);

  bool stalled() const { return stalled_since_.has_value(); }
  // Zero unless it is stalled.
  Duration stalled_for() const { return context_.now - stalled_since_.value_or(context_.now); }
  // The age of the oldest write under way, as of the last tick.
  Duration write_age() const { return write_age_; }

  // An alarm names this member, or names none and so may mean any.
  bool corrupt_alarm_applies() const { return corrupt_alarm_applies_; }
  // It has been accused, and not vouched for since. Disarming the alarm mends nothing.
  bool corrupt() const { return corrupt_; }

 private:
  void WatchDisk(std::optional<Instant> waiting_since, Duration elapsed);
  void WatchCpu(Duration elapsed);
  void TransferLeadershipIfUnhealthy();

  Context& context_;
  const std::function<void()> on_change_;
  std::optional<Instant> ticked_at_;

  std::optional<Instant> waiting_since_;
  Duration write_age_{};
  std::optional<Instant> stalled_since_;
  bool last_write_timely_ = true;

  Duration busy_time_{};
  // The share of recent time in which the loop should have run, and did not.
  double starvation_ = 0;
  Instant next_transfer_;

  bool corrupt_alarm_applies_ = false;
  bool corrupt_ = false;
  bool named_corrupt_ = false;
};

}  // namespace quorate::replica
