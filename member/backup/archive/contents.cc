#include "member/backup/archive/contents.h"

#include <algorithm>
#include <ranges>

namespace quorate::archive {
namespace {

using admin::v1::Window;

// The last object in the unbroken run of changes after `start`, or `start` if there is none.
const Item& EndFrom(const std::vector<Item>& changes, const Item& start) {
  const Item* end = &start;
  const auto later = std::ranges::upper_bound(changes, start.index(), {}, &Item::index);
  for (const Item& item : std::ranges::subrange(later, changes.end())) {
    if (item.after <= end->index()) end = &item;
  }
  return *end;
}

bool Holds(const Window& window, uint64_t index) {
  return window.first().index() <= index && index <= window.last().index();
}

std::string ChangesEndingAt(const Contents& contents, uint64_t index) {
  return KeysAt(ChangesFolder(contents.timeline), index) + "*";
}

// If the target's end is trusted, the first changes by the writer of that end. From there on, other
// writers' changes are either redundant or belong to another history.
const Item* FirstByVouchedWriter(const std::vector<Item>& changes, const Goal& goal) {
  if (!goal.vouched) return nullptr;
  const auto end = std::ranges::find_if(
      changes, [&](const Item& item) { return Same(item.point, *goal.until); });
  return end == changes.end() ? nullptr : &*std::ranges::find(changes, end->writer, &Item::writer);
}

}  // namespace

bool Goal::IsPassedBy(const Point& point) const {
  // Leases that expire together take several revisions in one entry.
  return (revision && point.revision() > *revision) || (time_ms && point.time_ms() > *time_ms) ||
         (until && (point.index() > until->index() || point.revision() > until->revision()));
}

bool Goal::IsSettledBy(const Point& point) const {
  return IsPassedBy(point) || (until && point.index() >= until->index());
}

// At the end of a window the next point is unknown, so the last point matches only an exact target.
bool Goal::IsReachedBy(const Point& point) const {
  const Point& last = until && until->index() <= point.index() ? *until : point;
  if (IsNewest()) return !until || last.index() == until->index();
  return revision ? last.revision() >= *revision : last.time_ms() >= *time_ms;
}

void Contents::AddToOutline(Item next) {
  for (; !changes.empty() && next.after <= changes.back().index(); changes.pop_back()) {
    next.after = std::min(next.after, changes.back().after);
    next.size += changes.back().size;
  }
  changes.push_back(std::move(next));
}

std::vector<Window> Contents::Windows() const {
  std::vector<Window> windows;
  for (const Item& snapshot : snapshots) {
    if (!windows.empty() && Holds(windows.back(), snapshot.index())) continue;
    Window& window = windows.emplace_back();
    *window.mutable_first() = snapshot.point;
    *window.mutable_last() = EndFrom(changes, snapshot).point;
  }
  return windows;
}

const Item* Contents::SnapshotBefore(const Goal& goal) const {
  for (const Item& snapshot : std::views::reverse(snapshots)) {
    if (!goal.IsPassedBy(snapshot.point)) return &snapshot;
  }
  return nullptr;
}

std::vector<Item> Contents::ChangesAfter(uint64_t index, const Goal& goal) const {
  std::vector<Item> followed;
  if (goal.until && index >= goal.until->index()) return followed;
  // Only objects that start before this index are followed.
  uint64_t bound = index + 1;
  bool settled = false;
  const Item* vouched = FirstByVouchedWriter(changes, goal);
  const auto later = std::ranges::upper_bound(changes, index, {}, &Item::index);
  for (const Item& item : std::ranges::subrange(later, changes.end())) {
    if (item.after >= bound) continue;
    if (vouched != nullptr && item.writer != vouched->writer && item.after >= vouched->after)
      continue;
    followed.push_back(item);
    if (settled) continue;
    settled = goal.IsSettledBy(item.point);
    bound = settled ? item.index() : item.index() + 1;
  }
  return followed;
}

std::optional<Path> Contents::PathTo(const Goal& goal) const {
  const Item* snapshot = SnapshotBefore(goal);
  if (snapshot == nullptr) return std::nullopt;
  Path path{*snapshot, ChangesAfter(snapshot->index(), goal)};
  if (!goal.IsReachedBy(path.last().point)) return std::nullopt;
  return path;
}

std::optional<std::string> Contents::MissingAtEnd(const Promise& promise) const {
  if (snapshots.empty()) {
    if (changes.empty() && promise.key.empty()) return std::nullopt;
    return SnapshotsFolder(timeline) + "*";
  }
  const uint64_t end = Windows().back().last().index();
  const auto stranded = std::ranges::upper_bound(changes, end, {}, &Item::index);
  if (stranded != changes.end()) {
    return ChangesEndingAt(*this, stranded->after) + " or a snapshot at that index";
  }
  return promise.point.index() > end ? std::optional(promise.key) : std::nullopt;
}

std::vector<std::string> Contents::Missing(const Promise& promise) const {
  std::vector<std::string> missing;
  const std::vector<Window> windows = Windows();
  for (size_t i = 0; i + 1 < windows.size(); ++i) {
    const uint64_t next = windows[i + 1].first().index();
    const auto stranded =
        std::ranges::upper_bound(changes, windows[i].last().index(), {}, &Item::index);
    // A snapshot that was taken ahead of the changes, just before a gap, has no changes after it.
    if (stranded == changes.end()) break;
    const auto ends_gap = [&](const Item& item) { return item.first && item.index() == next; };
    if (stranded->after < next ||
        !(std::ranges::any_of(snapshots, ends_gap) || windows[i + 1].last().index() == next)) {
      missing.push_back(ChangesEndingAt(*this, stranded->after));
    }
  }
  if (std::optional<std::string> last = MissingAtEnd(promise)) missing.push_back(*std::move(last));
  return missing;
}

// A snapshot that was taken under a slow clock looks old, but must not make the recent snapshots
// before it expire.
const Item* Contents::OldestNeeded(uint64_t horizon_ms) const {
  const auto recent = std::ranges::find_if(
      snapshots, [&](const Item& snapshot) { return snapshot.taken_ms > horizon_ms; });
  return recent == snapshots.begin() ? nullptr : &*(recent - 1);
}

std::optional<Item> Contents::ResumeAfter(uint64_t released) const {
  if (snapshots.empty()) return std::nullopt;
  // Of several snapshots at one point, the last has the current encryption key.
  const auto last_at = [&](uint64_t index) {
    return std::ranges::upper_bound(snapshots, index, {}, &Item::index) - 1;
  };
  const auto snapshot = std::ranges::lower_bound(snapshots, released, {}, &Item::index);
  const auto shipped = std::ranges::lower_bound(changes, released, {}, &Item::index);
  const bool has_snapshot = snapshot != snapshots.end();
  const bool has_shipped = shipped != changes.end() && shipped->after < released;
  if (!has_snapshot && !has_shipped) return std::nullopt;
  // Resuming from a snapshot that is ahead of the changes would leave a gap before that snapshot.
  const bool from_snapshot = has_snapshot && (!has_shipped || snapshot->index() == released);
  const Item& start = from_snapshot ? *last_at(snapshot->index()) : *shipped;
  const Item& end = EndFrom(changes, start);
  const bool ends_at_snapshot =
      snapshots.front().index() <= end.index() && last_at(end.index())->index() == end.index();
  return ends_at_snapshot ? *last_at(end.index()) : end;
}

const Item* Contents::Furthest() const {
  if (changes.empty()) return snapshots.empty() ? nullptr : &snapshots.back();
  const bool snapshot = !snapshots.empty() && snapshots.back().index() > changes.back().index();
  return snapshot ? &snapshots.back() : &changes.back();
}

}  // namespace quorate::archive
