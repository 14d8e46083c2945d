#pragma once

#include <optional>

#include "member/replica/context.h"

namespace quorate::replica {

// Checks whether this member is healthy enough to serve and to lead, and acts if it is not.
//
// - A disk write hangs: the member is "stalled". It transfers leadership, stops responding to its
//   peers, and rejects clients.
// - The event loop is starved of CPU: it transfers leadership, if another voter is healthier.
// - A CORRUPT alarm names it: it transfers leadership in the same way, and serves no data.
class HealthMonitor {
 public:
  // `on_change` is called when stalled() or corrupt() has changed.
  HealthMonitor(Context& context, std::function<void()> on_change)
      : context_(context), on_change_(std::move(on_change)) {}

  // `waiting_since` is the start time of the oldest disk write that is still in progress.
  void Tick(std::optional<Instant> waiting_since);

  // Call it after the store has changed.
  void ReadAlarms();
  // Another member is known to have the same digest.
  void OnDigestVerified();

  // A WAL write has finished. A stall lasts until a write finishes within the stall timeout.
  void OnLogWritten(Duration took);

  bool stalled() const { return stalled_since_.has_value(); }
  // Zero unless the member is stalled.
  Duration stalled_for() const { return context_.now - stalled_since_.value_or(context_.now); }
  // The age of the oldest write in progress, as of the last tick.
  Duration write_age() const { return write_age_; }

  // A CORRUPT alarm names this member, or names no member and so may mean any member.
  bool corrupt_alarm_applies() const { return corrupt_alarm_applies_; }
  // A CORRUPT alarm has applied, and the digest has not been verified since. Disarming the alarm
  // alone does not clear this.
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
  // The share of recent time in which the event loop was ready to run, but got no CPU.
  double starvation_ = 0;
  Instant next_transfer_;

  bool corrupt_alarm_applies_ = false;
  bool corrupt_ = false;
  bool named_corrupt_ = false;
};

}  // namespace quorate::replica
