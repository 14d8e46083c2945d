#include "member/backup/archive/survey.h"

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/store/backlog.h"

namespace quorate::archive {
namespace {

// The mark lists only the recent writers, so objects from before its oldest writer are accepted.
bool IsByAnother(const Item& changes, const api::ArchiveMark& mark) {
  if (mark.writers().empty()) return changes.writer != 0;
  return !IsWrittenBy(mark.writers(), changes) &&
         changes.index() > mark.writers().rbegin()->until();
}

// Whether `point` is in this member's own history. `point` must not be before the released point.
absl::StatusOr<bool> HasPassedThrough(const Moment& moment, const Point& point) {
  if (point.index() == moment.mark.released().index()) return Same(point, moment.mark.released());
  bool passed = false;
  QUORATE_RETURN_IF_ERROR(
      store::ScanBacklog(*moment.view, point.index() - 1, [&](const api::Effects& run) {
        passed = std::ranges::any_of(
            run.effects(), [&](const auto& effect) { return Same(effect.point(), point); });
        return false;
      }));
  return passed;
}

struct Tail {
  // An outline, since a copy of the volumes may be months behind.
  Contents contents;
  std::optional<Item> intruder;
  // The last changes that do not have the current writer's id, and the current writer's changes
  // that overlap their end.
  std::optional<Item> inherited;
  std::optional<Item> spanning;
};

bool IsByPresentWriter(const Item& changes, const api::ArchiveMark& mark) {
  return changes.writer != 0 && changes.writer == WriterOf(mark);
}

absl::StatusOr<Tail> ListTail(bucket::Bucket& bucket, const api::ArchiveMark& mark, uint64_t from) {
  Tail tail{{mark.timeline()}};
  const auto add = [&](Item changes) {
    if (IsByAnother(changes, mark)) {
      tail.intruder = std::move(changes);
      return false;
    }
    if (!IsByPresentWriter(changes, mark)) {
      tail.inherited = changes;
      tail.spanning.reset();
    } else if (tail.inherited && !tail.spanning && changes.after < tail.inherited->index()) {
      tail.spanning = changes;
    }
    tail.contents.AddToOutline(std::move(changes));
    return true;
  };
  QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ChangesFolder(mark.timeline()), from, add));
  QUORATE_ASSIGN_OR_RETURN(tail.contents.snapshots, ListSnapshots(bucket, mark.timeline()));
  return tail;
}

// An earlier writer may be this cluster's last leader, which uploaded as it stopped, or the
// original of which this cluster is a copy. Only comparing the points tells them apart.
absl::StatusOr<bool> IsOwn(const Archive& archive, const Moment& moment, const Item& item,
                           const std::optional<Item>& spanning) {
  if (item.index() >= moment.mark.released().index()) return HasPassedThrough(moment, item.point);
  if (!spanning) return true;
  const absl::StatusOr<Changes> own = Download(archive, *spanning);
  // An object with an earlier encryption key cannot be compared.
  if (absl::IsFailedPrecondition(own.status()) || absl::IsDataLoss(own.status())) return true;
  QUORATE_RETURN_IF_ERROR(own.status());
  return Continue(archive, *spanning, *own, item.point, [](auto&) { return absl::OkStatus(); });
}

absl::StatusOr<std::optional<Item>> FindIntruder(const Archive& archive, const Moment& moment,
                                                 const Tail& tail) {
  if (tail.intruder) return tail.intruder;
  if (tail.inherited) {
    QUORATE_ASSIGN_OR_RETURN(const bool own,
                             IsOwn(archive, moment, *tail.inherited, tail.spanning));
    if (!own) return tail.inherited;
  }
  if (tail.contents.snapshots.empty()) return std::nullopt;
  const Item& snapshot = tail.contents.snapshots.back();
  QUORATE_ASSIGN_OR_RETURN(const bool own, IsOwn(archive, moment, snapshot, std::nullopt));
  return own ? std::nullopt : std::optional(snapshot);
}

}  // namespace

absl::StatusOr<Survey> TakeSurvey(const Archive& archive, const Moment& moment, uint64_t from,
                                  bool opened) {
  bucket::Bucket& bucket = *archive.bucket;
  QUORATE_ASSIGN_OR_RETURN(const Tail tail, ListTail(bucket, moment.mark, from));
  QUORATE_ASSIGN_OR_RETURN(const auto intruder, FindIntruder(archive, moment, tail));
  Survey survey{.cursor = tail.contents.ResumeAfter(moment.mark.released().index())};
  if (intruder) {
    survey.intrusion = "another cluster has written " + bucket.Describe(intruder->key);
    if (!survey.cursor) return survey;
    QUORATE_ASSIGN_OR_RETURN(const bool own, HasPassedThrough(moment, survey.cursor->point));
    if (!own) survey.cursor.reset();
    return survey;
  }

  // The head is written first, so that no timeline has data without an ancestry.
  const absl::Status head = ReadHead(bucket, moment.mark.timeline()).status();
  if (absl::IsDataLoss(head)) return Survey{std::string(Message(head))};
  QUORATE_RETURN_IF_ERROR(absl::IsNotFound(head) ? WriteHead(bucket, moment.mark) : head);

  if (!tail.contents.snapshots.empty()) survey.last_snapshot = tail.contents.snapshots.back();
  if (const Item* furthest = tail.contents.Furthest()) survey.through = furthest->index();
  if (opened || !survey.cursor) return survey;
  // A restore uses one encryption key, so a new key needs a new snapshot.
  QUORATE_ASSIGN_OR_RETURN(const bool opens, Opens(archive, *survey.cursor));
  if (!opens) survey.cursor.reset();
  return survey;
}

absl::StatusOr<bool> IsUndisturbed(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                   uint64_t from, uint64_t surveyed_through, const Item& cursor) {
  // Format 1 does not say who wrote an object.
  const uint64_t known = std::max(surveyed_through, WriterOf(mark) == 0 ? cursor.index() : 0);
  bool reached = cursor.kind == Item::Kind::kSnapshot;
  bool intruded = false;
  QUORATE_RETURN_IF_ERROR(
      ScanItems(bucket, ChangesFolder(mark.timeline()), from, [&](const Item& changes) {
        reached = reached || changes.index() >= cursor.index();
        intruded = IsByAnother(changes, mark) ||
                   (!IsByPresentWriter(changes, mark) && changes.index() > known);
        return !intruded;
      }));
  return reached && !intruded;
}

}  // namespace quorate::archive
