#include "member/backup/archive/reading/ambiguous_times.h"

#include <algorithm>

namespace quorate::archive {

void ClockRecord::BeginTimeline(std::vector<ObjectInfo> snapshots) {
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

void ClockRecord::AddChanges(const ObjectInfo& changes) {
  AddSnapshotsThrough(changes.after);
  if (changes.index() <= reached_) return;
  uint64_t since_ms = changes.since_ms;
  if (reached_ != 0) {
    const Point& last = runs_.back().last;
    const bool stands_still = changes.writer == 0 && changes.point.time_ms() == last.time_ms();
    if (stands_still && (standstills_.empty() || standstills_.back().to_ms != last.time_ms())) {
      standstills_.push_back({before_last_ms_, last.time_ms(), last, before_last_ms_});
    }
    // An object that overlaps the previous object includes the previous object's last point.
    if (changes.after < reached_) since_ms = last.time_ms();
  }
  Add(since_ms, changes.point);
  if (!changes.confirmed) return;
  SteadyRun& run = runs_.back();
  run.last_confirmed_ms = changes.point.time_ms();
  if (!run.first_confirmed_ms) {
    run.first_confirmed_ms = changes.merged ? since_ms : changes.point.time_ms();
  }
}

void ClockRecord::Add(uint64_t since_ms, const Point& last) {
  reached_ = last.index();
  const uint64_t previous_ms = runs_.empty() ? 0 : runs_.back().last.time_ms();
  if (last.time_ms() != previous_ms) before_last_ms_ = previous_ms;
  if (runs_.empty() || !IsSteadyStep(previous_ms, since_ms)) runs_.push_back({since_ms});
  runs_.back().last = last;
}

// A very wrong clock shows as a forward jump of about its error, where it took over or was
// replaced.
bool ClockRecord::JumpsTo(size_t run, uint64_t step_ms) const {
  return step_ms > kLongestStepMs &&
         runs_[run].since_ms >= runs_[run - 1].last.time_ms() + step_ms / 2;
}

// The last trusted time before a step back. After that time, the clock may have been ahead.
std::optional<uint64_t> ClockRecord::TrustedTimeBefore(size_t later, uint64_t step_ms) const {
  for (size_t i = later; i-- > 0;) {
    if (runs_[i].last_confirmed_ms) return runs_[i].last_confirmed_ms;
    if (i > 0 && JumpsTo(i, step_ms)) return runs_[i - 1].last.time_ms();
  }
  return std::nullopt;
}

// The first trusted time after a step back. Before that time, the clock may have been behind.
std::optional<uint64_t> ClockRecord::TrustedTimeAfter(size_t later, uint64_t step_ms) const {
  for (size_t i = later; i < runs_.size(); ++i) {
    if (i > later && JumpsTo(i, step_ms)) return runs_[i].since_ms;
    if (runs_[i].first_confirmed_ms) return runs_[i].first_confirmed_ms;
  }
  return std::nullopt;
}

// Either the earlier clock was ahead or the later clock was behind, so the ambiguity extends both
// ways to the nearest trusted time. If the bucket confirms no time at all, as in a copied archive,
// one forward jump is enough to explain the step.
Ambiguity ClockRecord::AroundStepBack(size_t later) const {
  const Point& last = runs_[later - 1].last;
  const uint64_t back_to_ms = runs_[later].since_ms;
  const uint64_t step = last.time_ms() - back_to_ms;
  const uint64_t margin = std::min(step, kClockToleranceMs);
  Ambiguity found{back_to_ms - std::min(margin, back_to_ms), last.time_ms() + margin, last,
                  back_to_ms};
  if (step <= kClockToleranceMs) return found;

  const std::optional<uint64_t> before = TrustedTimeBefore(later, step);
  const std::optional<uint64_t> after = TrustedTimeAfter(later, step);
  const bool any_confirmed = std::ranges::any_of(
      runs_, [](const SteadyRun& run) { return run.last_confirmed_ms.has_value(); });
  const bool explained = !any_confirmed && (before || after);
  if (before || !explained) found.from_ms = std::min(found.from_ms, before.value_or(0));
  if (after || !explained) found.to_ms = std::max(found.to_ms, after.value_or(UINT64_MAX));
  return found;
}

std::optional<Ambiguity> ClockRecord::Find(uint64_t time_ms, uint64_t now_ms) {
  AddSnapshotsThrough(UINT64_MAX);
  if (!runs_.empty() && runs_.back().last.time_ms() > now_ms + kLongestStepMs) {
    Point now;
    now.set_time_ms(now_ms);
    runs_.push_back({now_ms, now});
  }
  std::vector<Ambiguity> all = standstills_;
  for (size_t i = 1; i < runs_.size(); ++i) {
    if (runs_[i].since_ms < runs_[i - 1].last.time_ms()) all.push_back(AroundStepBack(i));
  }
  for (const Ambiguity& found : all) {
    if (found.from_ms <= time_ms && time_ms < found.to_ms) return found;
  }
  return std::nullopt;
}

}  // namespace quorate::archive
