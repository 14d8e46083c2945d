#include "member/archive/survey.h"

#include <algorithm>

#include "member/archive/catalog.h"
#include "member/archive/frames.h"
#include "member/store/backlog.h"

namespace quorate::archive {
namespace {

// The mark has forgotten the writers before its oldest one.
bool IsByAnother(const Item& changes, const api::ArchiveMark& mark) {
  if (mark.writers().empty()) return changes.writer != 0;
  return !IsWrittenBy(mark.writers(), changes) &&
         changes.index() > mark.writers().rbegin()->until();
}

// Whether `point`, which is not before the released one, is one of this store's own.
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

// What has this writer's id is this cluster's, even if another member shipped it a moment ago.
absl::StatusOr<bool> IsOwn(const Moment& moment, const Item& item) {
  if (item.writer != 0 && item.writer == WriterOf(moment.mark)) return true;
  if (item.index() < moment.mark.released().index()) return true;
  return HasPassedThrough(moment, item.point);
}

struct Tail {
  // An outline, since a copy of the volumes may be months behind.
  Contents contents;
  std::optional<Item> intruder;
};

absl::StatusOr<Tail> ListTail(objects::Bucket& bucket, const api::ArchiveMark& mark,
                              uint64_t from) {
  Tail tail{{mark.timeline()}};
  const auto add = [&](Item changes) {
    if (IsByAnother(changes, mark)) tail.intruder = changes;
    tail.contents.AddToOutline(std::move(changes));
    return !tail.intruder;
  };
  QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ChangesFolder(mark.timeline()), from, add));
  QUORATE_ASSIGN_OR_RETURN(tail.contents.snapshots, ListSnapshots(bucket, mark.timeline()));
  return tail;
}

}  // namespace

absl::StatusOr<Survey> TakeSurvey(const Archive& archive, const Moment& moment, uint64_t from,
                                  bool opened) {
  objects::Bucket& bucket = *archive.bucket;
  QUORATE_ASSIGN_OR_RETURN(Tail tail, ListTail(bucket, moment.mark, from));
  if (const Item* furthest = tail.contents.Furthest(); furthest != nullptr && !tail.intruder) {
    QUORATE_ASSIGN_OR_RETURN(const bool own, IsOwn(moment, *furthest));
    if (!own) tail.intruder = *furthest;
  }
  if (tail.intruder) {
    return Survey{"another cluster has written " + bucket.Describe(tail.intruder->key)};
  }

  // It comes before all else, so that no timeline has data and no ancestry.
  const absl::Status head = ReadHead(bucket, moment.mark.timeline()).status();
  if (absl::IsDataLoss(head)) return Survey{std::string(Message(head))};
  QUORATE_RETURN_IF_ERROR(absl::IsNotFound(head) ? WriteHead(bucket, moment.mark) : head);

  Survey survey{.cursor = tail.contents.ResumeAfter(moment.mark.released().index())};
  if (!tail.contents.snapshots.empty()) survey.last_snapshot = tail.contents.snapshots.back();
  if (opened || !survey.cursor) return survey;
  // A restore has one key, so a new key needs a new snapshot.
  QUORATE_ASSIGN_OR_RETURN(const bool opens, Opens(archive, *survey.cursor));
  if (!opens) survey.cursor.reset();
  return survey;
}

absl::StatusOr<bool> IsUndisturbed(objects::Bucket& bucket, const api::ArchiveMark& mark,
                                   uint64_t from, const Item& cursor) {
  bool reached = cursor.kind == Item::Kind::kSnapshot;
  bool intruded = false;
  QUORATE_RETURN_IF_ERROR(
      ScanItems(bucket, ChangesFolder(mark.timeline()), from, [&](const Item& changes) {
        reached = reached || changes.index() >= cursor.index();
        // Format 1 does not say who wrote an object, so a survey must look at each new one.
        intruded =
            IsByAnother(changes, mark) || (changes.writer == 0 && changes.index() > cursor.index());
        return !intruded;
      }));
  return reached && !intruded;
}

}  // namespace quorate::archive
