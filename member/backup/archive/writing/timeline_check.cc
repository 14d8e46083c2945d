#include "member/backup/archive/writing/timeline_check.h"

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/store/backlog.h"

namespace quorate::archive {
namespace {

// The mark lists only the recent writers, so objects from before its oldest writer are accepted.
bool IsByAnother(const ObjectInfo& changes, const api::ArchiveMark& mark) {
  if (mark.writers().empty()) return changes.writer != 0;
  return !IsWrittenBy(mark.writers(), changes) &&
         changes.index() > mark.writers().rbegin()->until();
}

// Whether `point` is in this member's own history. `point` must not be before the released point.
absl::StatusOr<bool> HasPassedThrough(const FrozenStore& frozen, const Point& point) {
  if (point.index() == frozen.mark.released().index()) {
    return SamePoint(point, frozen.mark.released());
  }
  bool passed = false;
  QUORATE_RETURN_IF_ERROR(
      store::ScanBacklog(*frozen.view, point.index() - 1, [&](const api::Effects& run) {
        passed = std::ranges::any_of(
            run.effects(), [&](const auto& effect) { return SamePoint(effect.point(), point); });
        return false;
      }));
  return passed;
}

struct Tail {
  // An outline, since a copy of the volumes may be months behind.
  Listing listing;
  std::optional<ObjectInfo> foreign;
  // The last changes that do not have the current writer's id, and the current writer's changes
  // that overlap their end.
  std::optional<ObjectInfo> inherited;
  std::optional<ObjectInfo> spanning;
};

bool IsByCurrentWriter(const ObjectInfo& changes, const api::ArchiveMark& mark) {
  return changes.writer != 0 && changes.writer == WriterOf(mark);
}

absl::StatusOr<Tail> ListTail(bucket::Bucket& bucket, const api::ArchiveMark& mark, uint64_t from) {
  Tail tail{{mark.timeline()}};
  const auto add = [&](ObjectInfo changes) {
    if (IsByAnother(changes, mark)) {
      tail.foreign = std::move(changes);
      return false;
    }
    if (!IsByCurrentWriter(changes, mark)) {
      tail.inherited = changes;
      tail.spanning.reset();
    } else if (tail.inherited && !tail.spanning && changes.after < tail.inherited->index()) {
      tail.spanning = changes;
    }
    tail.listing.AddToOutline(std::move(changes));
    return true;
  };
  QUORATE_RETURN_IF_ERROR(ScanObjects(bucket, ChangesFolder(mark.timeline()), from, add));
  QUORATE_ASSIGN_OR_RETURN(tail.listing.snapshots, ListSnapshots(bucket, mark.timeline()));
  return tail;
}

// An earlier writer may be this cluster's last leader, which uploaded as it stopped, or the
// original of which this cluster is a copy. Only comparing the points tells them apart.
absl::StatusOr<bool> IsOwn(const Archive& archive, const FrozenStore& frozen,
                           const ObjectInfo& object, const std::optional<ObjectInfo>& spanning) {
  if (object.index() >= frozen.mark.released().index()) {
    return HasPassedThrough(frozen, object.point);
  }
  if (!spanning) return true;
  const absl::StatusOr<DownloadedChanges> own = Download(archive, *spanning);
  // An object with an earlier encryption key cannot be compared.
  if (absl::IsFailedPrecondition(own.status()) || absl::IsDataLoss(own.status())) return true;
  QUORATE_RETURN_IF_ERROR(own.status());
  return ReadEffectsAfter(archive, *spanning, *own, object.point,
                          [](auto&) { return absl::OkStatus(); });
}

absl::StatusOr<std::optional<ObjectInfo>> FindForeignObject(const Archive& archive,
                                                            const FrozenStore& frozen,
                                                            const Tail& tail) {
  if (tail.foreign) return tail.foreign;
  if (tail.inherited) {
    QUORATE_ASSIGN_OR_RETURN(const bool own,
                             IsOwn(archive, frozen, *tail.inherited, tail.spanning));
    if (!own) return tail.inherited;
  }
  if (tail.listing.snapshots.empty()) return std::nullopt;
  const ObjectInfo& snapshot = tail.listing.snapshots.back();
  QUORATE_ASSIGN_OR_RETURN(const bool own, IsOwn(archive, frozen, snapshot, std::nullopt));
  return own ? std::nullopt : std::optional(snapshot);
}

}  // namespace

absl::StatusOr<TimelineCheck> CheckTimeline(const Archive& archive, const FrozenStore& frozen,
                                            uint64_t from, bool opened) {
  bucket::Bucket& bucket = *archive.bucket;
  QUORATE_ASSIGN_OR_RETURN(const Tail tail, ListTail(bucket, frozen.mark, from));
  QUORATE_ASSIGN_OR_RETURN(const auto foreign, FindForeignObject(archive, frozen, tail));
  TimelineCheck check{.cursor = tail.listing.ResumeAfter(frozen.mark.released().index())};
  if (foreign) {
    check.conflict = "another cluster has written " + bucket.Describe(foreign->key);
    if (!check.cursor) return check;
    QUORATE_ASSIGN_OR_RETURN(const bool own, HasPassedThrough(frozen, check.cursor->point));
    if (!own) check.cursor.reset();
    return check;
  }

  // The head is written first, so that no timeline has data without an ancestry.
  const absl::Status head = ReadHead(bucket, frozen.mark.timeline()).status();
  if (absl::IsDataLoss(head)) return TimelineCheck{std::string(Message(head))};
  // In two places, one name would hide from a recovery that the place it reads is the stale one.
  if (absl::IsNotFound(head) && tail.listing.Furthest() == nullptr && frozen.mark.has_shipped() &&
      WriterOf(frozen.mark) != 0) {
    return TimelineCheck{bucket.Describe(frozen.mark.timeline()) +
                         " is missing, so the location is new or was emptied"};
  }
  QUORATE_RETURN_IF_ERROR(absl::IsNotFound(head) ? WriteHead(bucket, frozen.mark) : head);

  if (!tail.listing.snapshots.empty()) check.last_snapshot = tail.listing.snapshots.back();
  if (const ObjectInfo* furthest = tail.listing.Furthest()) check.through = furthest->index();
  if (opened || !check.cursor) return check;
  // A restore uses one encryption key, so a new key needs a new snapshot.
  QUORATE_ASSIGN_OR_RETURN(const bool opens, CanDecrypt(archive, *check.cursor));
  if (!opens) check.cursor.reset();
  return check;
}

absl::StatusOr<bool> QuickCheckTimeline(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                        uint64_t from, uint64_t checked_through,
                                        const ObjectInfo& cursor) {
  // Format 1 does not say who wrote an object.
  const uint64_t known = std::max(checked_through, WriterOf(mark) == 0 ? cursor.index() : 0);
  bool reached = cursor.kind == ObjectInfo::Kind::kSnapshot;
  bool has_foreign = false;
  QUORATE_RETURN_IF_ERROR(
      ScanObjects(bucket, ChangesFolder(mark.timeline()), from, [&](const ObjectInfo& changes) {
        reached = reached || changes.index() >= cursor.index();
        has_foreign = IsByAnother(changes, mark) ||
                      (!IsByCurrentWriter(changes, mark) && changes.index() > known);
        return !has_foreign;
      }));
  return reached && !has_foreign;
}

}  // namespace quorate::archive
