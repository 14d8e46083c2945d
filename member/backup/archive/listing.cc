#include "member/backup/archive/listing.h"

#include <algorithm>
#include <ranges>

namespace quorate::archive {
namespace {

using admin::v1::Window;

// The last object in the unbroken run of changes after `start`, or `start` if there is none.
const ObjectInfo& EndFrom(const std::vector<ObjectInfo>& changes, const ObjectInfo& start) {
  const ObjectInfo* end = &start;
  const auto later = std::ranges::upper_bound(changes, start.index(), {}, &ObjectInfo::index);
  for (const ObjectInfo& object : std::ranges::subrange(later, changes.end())) {
    if (object.after <= end->index()) end = &object;
  }
  return *end;
}

bool Holds(const Window& window, uint64_t index) {
  return window.first().index() <= index && index <= window.last().index();
}

std::string ChangesEndingAt(const Listing& listing, uint64_t index) {
  return KeysAt(ChangesFolder(listing.timeline), index) + "*";
}

// If the target's end is trusted, the first changes by the writer of that end. From there on, other
// writers' changes are either redundant or belong to another history.
const ObjectInfo* FirstByTrustedWriter(const std::vector<ObjectInfo>& changes,
                                       const RestoreTarget& target) {
  if (!target.trusted) return nullptr;
  const auto end = std::ranges::find_if(
      changes, [&](const ObjectInfo& object) { return SamePoint(object.point, *target.until); });
  return end == changes.end() ? nullptr
                              : &*std::ranges::find(changes, end->writer, &ObjectInfo::writer);
}

}  // namespace

bool RestoreTarget::IsPassedBy(const Point& point) const {
  // Leases that expire together take several revisions in one entry.
  return (revision && point.revision() > *revision) || (time_ms && point.time_ms() > *time_ms) ||
         (until && (point.index() > until->index() || point.revision() > until->revision()));
}

bool RestoreTarget::IsSettledBy(const Point& point) const {
  return IsPassedBy(point) || (until && point.index() >= until->index());
}

// At the end of a window the next point is unknown, so the last point matches only an exact target.
bool RestoreTarget::IsReachedBy(const Point& point) const {
  const Point& last = until && until->index() <= point.index() ? *until : point;
  if (IsNewest()) return !until || last.index() == until->index();
  return revision ? last.revision() >= *revision : last.time_ms() >= *time_ms;
}

void Listing::AddToOutline(ObjectInfo next) {
  for (; !changes.empty() && next.after <= changes.back().index(); changes.pop_back()) {
    next.after = std::min(next.after, changes.back().after);
    next.size += changes.back().size;
  }
  changes.push_back(std::move(next));
}

std::vector<Window> Listing::Windows() const {
  std::vector<Window> windows;
  for (const ObjectInfo& snapshot : snapshots) {
    if (!windows.empty() && Holds(windows.back(), snapshot.index())) continue;
    Window& window = windows.emplace_back();
    *window.mutable_first() = snapshot.point;
    *window.mutable_last() = EndFrom(changes, snapshot).point;
  }
  return windows;
}

const ObjectInfo* Listing::SnapshotBefore(const RestoreTarget& target) const {
  for (const ObjectInfo& snapshot : std::views::reverse(snapshots)) {
    if (!target.IsPassedBy(snapshot.point)) return &snapshot;
  }
  return nullptr;
}

std::vector<ObjectInfo> Listing::ChangesAfter(uint64_t index, const RestoreTarget& target) const {
  std::vector<ObjectInfo> followed;
  if (target.until && index >= target.until->index()) return followed;
  // Only objects that start before this index are followed.
  uint64_t bound = index + 1;
  bool settled = false;
  const ObjectInfo* trusted = FirstByTrustedWriter(changes, target);
  const auto later = std::ranges::upper_bound(changes, index, {}, &ObjectInfo::index);
  for (const ObjectInfo& object : std::ranges::subrange(later, changes.end())) {
    if (object.after >= bound) continue;
    if (trusted != nullptr && object.writer != trusted->writer && object.after >= trusted->after) {
      continue;
    }
    followed.push_back(object);
    if (settled) continue;
    settled = target.IsSettledBy(object.point);
    bound = settled ? object.index() : object.index() + 1;
  }
  return followed;
}

std::optional<ReplayPath> Listing::PathTo(const RestoreTarget& target) const {
  const ObjectInfo* snapshot = SnapshotBefore(target);
  if (snapshot == nullptr) return std::nullopt;
  ReplayPath path{*snapshot, ChangesAfter(snapshot->index(), target)};
  if (!target.IsReachedBy(path.last().point)) return std::nullopt;
  return path;
}

std::optional<std::string> Listing::MissingAtEnd(const NewestKnownObject& newest_known) const {
  if (snapshots.empty()) {
    if (changes.empty() && newest_known.key.empty()) return std::nullopt;
    return SnapshotsFolder(timeline) + "*";
  }
  const uint64_t end = Windows().back().last().index();
  const auto stranded = std::ranges::upper_bound(changes, end, {}, &ObjectInfo::index);
  if (stranded != changes.end()) {
    return ChangesEndingAt(*this, stranded->after) + " or a snapshot at that index";
  }
  return newest_known.point.index() > end ? std::optional(newest_known.key) : std::nullopt;
}

std::vector<std::string> Listing::Missing(const NewestKnownObject& newest_known) const {
  std::vector<std::string> missing;
  const std::vector<Window> windows = Windows();
  for (size_t i = 0; i + 1 < windows.size(); ++i) {
    const uint64_t next = windows[i + 1].first().index();
    const auto stranded =
        std::ranges::upper_bound(changes, windows[i].last().index(), {}, &ObjectInfo::index);
    // A snapshot that was taken ahead of the changes, just before a gap, has no changes after it.
    if (stranded == changes.end()) break;
    const auto ends_gap = [&](const ObjectInfo& object) {
      return object.first && object.index() == next;
    };
    if (stranded->after < next ||
        !(std::ranges::any_of(snapshots, ends_gap) || windows[i + 1].last().index() == next)) {
      missing.push_back(ChangesEndingAt(*this, stranded->after));
    }
  }
  if (std::optional<std::string> last = MissingAtEnd(newest_known)) {
    missing.push_back(*std::move(last));
  }
  return missing;
}

// A snapshot that was taken under a slow clock looks old, but must not make the recent snapshots
// before it expire.
const ObjectInfo* Listing::OldestNeeded(uint64_t horizon_ms) const {
  const auto recent = std::ranges::find_if(
      snapshots, [&](const ObjectInfo& snapshot) { return snapshot.taken_ms > horizon_ms; });
  return recent == snapshots.begin() ? nullptr : &*(recent - 1);
}

std::optional<ObjectInfo> Listing::ResumeAfter(uint64_t released) const {
  if (snapshots.empty()) return std::nullopt;
  // Of several snapshots at one point, the last has the current encryption key.
  const auto last_at = [&](uint64_t index) {
    return std::ranges::upper_bound(snapshots, index, {}, &ObjectInfo::index) - 1;
  };
  const auto snapshot = std::ranges::lower_bound(snapshots, released, {}, &ObjectInfo::index);
  const auto shipped = std::ranges::lower_bound(changes, released, {}, &ObjectInfo::index);
  const bool has_snapshot = snapshot != snapshots.end();
  const bool has_shipped = shipped != changes.end() && shipped->after < released;
  if (!has_snapshot && !has_shipped) return std::nullopt;
  // Resuming from a snapshot that is ahead of the changes would leave a gap before that snapshot.
  const bool from_snapshot = has_snapshot && (!has_shipped || snapshot->index() == released);
  const ObjectInfo& start = from_snapshot ? *last_at(snapshot->index()) : *shipped;
  const ObjectInfo& end = EndFrom(changes, start);
  const bool ends_at_snapshot =
      snapshots.front().index() <= end.index() && last_at(end.index())->index() == end.index();
  return ends_at_snapshot ? *last_at(end.index()) : end;
}

const ObjectInfo* Listing::Furthest() const {
  if (changes.empty()) return snapshots.empty() ? nullptr : &snapshots.back();
  const bool snapshot = !snapshots.empty() && snapshots.back().index() > changes.back().index();
  return snapshot ? &snapshots.back() : &changes.back();
}

std::vector<admin::v1::Window> WindowsUntil(const Listing& listing, const Point& end) {
  std::vector<admin::v1::Window> windows = listing.Windows();
  std::erase_if(windows, [&](const auto& window) { return window.first().index() > end.index(); });
  if (!windows.empty() && windows.back().last().index() > end.index()) {
    *windows.back().mutable_last() = end;
  }
  return windows;
}

}  // namespace quorate::archive
