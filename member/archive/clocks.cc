#include "member/archive/clocks.h"

#include <algorithm>

namespace quorate::archive {

void ClockRecord::BeginTimeline(std::vector<Item> snapshots) {
  AddSnapshotsThrough(UINT64_MAX);
  snapshots_ = std::move(snapshots);
  next_snapshot_ = reached_ = 0;
}

void ClockRecord::AddSnapshotsThrough(uint64_t index) {
  for (; next_snapshot_ < snapshots_.size(); ++next_snapshot_) {
    const Point& point = snapshots_[next_snapshot_].point;
    if (point.index() > index) return;
    if (point.index() > reached_) Add(point.time_ms(), point);
  }
}

void ClockRecord::AddChanges(const Item& changes) {
  AddSnapshotsThrough(changes.after);
  if (changes.index() <= reached_) return;
  if (reached_ == 0) return Add(changes.since_ms, changes.point);
  const Point& last = stretches_.back().last;
  const bool stands_still = changes.writer == 0 && changes.point.time_ms() == last.time_ms();
  if (stands_still && (standstills_.empty() || standstills_.back().to_ms != last.time_ms())) {
    standstills_.push_back({before_last_ms_, last.time_ms(), last, before_last_ms_});
  }
  // An object that overlaps the last one runs through its end.
  Add(changes.after < reached_ ? last.time_ms() : changes.since_ms, changes.point);
}

void ClockRecord::Add(uint64_t since_ms, const Point& last) {
  reached_ = last.index();
  const uint64_t previous_ms = stretches_.empty() ? 0 : stretches_.back().last.time_ms();
  if (last.time_ms() != previous_ms) before_last_ms_ = previous_ms;
  if (stretches_.empty() || !IsSteadyStep(previous_ms, since_ms)) stretches_.push_back({since_ms});
  stretches_.back().last = last;
}

// Either the earlier clock was ahead, or the later one was behind. One that was far off shows
// where it took over, or gave way, as a leap forward of about the same size. With no such leap on
// either side, it may have been ahead all along.
Ambiguity ClockRecord::AroundStepBack(size_t later) const {
  const Point& last = stretches_[later - 1].last;
  const uint64_t back_to_ms = stretches_[later].since_ms;
  const uint64_t step = last.time_ms() - back_to_ms;
  const uint64_t margin = std::min(step, kLongestStepMs);
  Ambiguity found{back_to_ms - std::min(margin, back_to_ms), last.time_ms() + margin, last,
                  back_to_ms};
  if (step <= kLongestStepMs) return found;

  const auto leaps_to = [&](size_t i) {
    return stretches_[i].since_ms >= stretches_[i - 1].last.time_ms() + step / 2;
  };
  size_t before = later - 1;
  while (before > 0 && !leaps_to(before)) --before;
  size_t after = later + 1;
  while (after < stretches_.size() && !leaps_to(after)) ++after;
  if (before > 0) found.from_ms = std::min(found.from_ms, stretches_[before - 1].last.time_ms());
  if (after < stretches_.size()) found.to_ms = std::max(found.to_ms, stretches_[after].since_ms);
  if (before == 0 && after == stretches_.size()) found.from_ms = 0;
  return found;
}

std::optional<Ambiguity> ClockRecord::Find(uint64_t time_ms, uint64_t now_ms) {
  AddSnapshotsThrough(UINT64_MAX);
  if (!stretches_.empty() && stretches_.back().last.time_ms() > now_ms + kLongestStepMs) {
    Point now;
    now.set_time_ms(now_ms);
    stretches_.push_back({now_ms, now});
  }
  std::vector<Ambiguity> all = standstills_;
  for (size_t i = 1; i < stretches_.size(); ++i) {
    if (stretches_[i].since_ms < stretches_[i - 1].last.time_ms()) all.push_back(AroundStepBack(i));
  }
  for (const Ambiguity& found : all) {
    if (found.from_ms <= time_ms && time_ms < found.to_ms) return found;
  }
  return std::nullopt;
}

}  // namespace quorate::archive
