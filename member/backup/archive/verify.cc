#include "member/backup/archive/verify.h"

#include <map>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/backup/archive/metered.h"

namespace quorate::archive {
namespace {

class Verifier {
 public:
  Verifier(const Archive& archive, const Contents& contents, Verdict& verdict)
      : archive_(archive), verdict_(verdict) {
    for (const Item& snapshot : contents.snapshots) unmet_.emplace(snapshot.index(), &snapshot);
  }

  // Records a fault of the object. Returns any other error, such as an outage.
  absl::Status Note(const absl::Status& read) {
    // An object that was deleted since the listing has expired, or was merged.
    if (read.ok() || absl::IsNotFound(read)) return absl::OkStatus();
    if (!absl::IsDataLoss(read) && !absl::IsFailedPrecondition(read)) return read;
    verdict_.faults.emplace_back(Message(read));
    return absl::OkStatus();
  }

  absl::Status Follow(const Item& item, const absl::StatusOr<Changes>& changes) {
    if (!changes.ok()) return Note(changes.status());
    const Point& start = changes->header.point();
    if (!reached_ || item.after > reached_->index()) reached_ = start;
    // Only the snapshots whose points lie within these changes can be compared with them.
    unmet_.erase(unmet_.begin(), unmet_.lower_bound(reached_->index()));
    Meet(*reached_);
    const absl::StatusOr<bool> continues =
        Continue(archive_, item, *changes, *reached_, [&](const api::Effects& frame) {
          for (const api::Effects::Effect& effect : frame.effects()) Meet(effect.point());
          return absl::OkStatus();
        });
    if (continues.ok() && !*continues) Blame(item, start);
    for (; !unmet_.empty() && unmet_.begin()->first <= item.index(); unmet_.erase(unmet_.begin())) {
      if (continues.value_or(false)) Blame(*unmet_.begin()->second, start);
    }
    reached_ = item.point;
    return Note(continues.status());
  }

 private:
  void Meet(const Point& point) {
    auto [next, end] = unmet_.equal_range(point.index());
    while (next != end) next = Same(next->second->point, point) ? unmet_.erase(next) : ++next;
  }

  void Blame(const Item& item, const Point& shared) {
    verdict_.faults.emplace_back(Message(TwoWriters(*archive_.bucket, item, shared.revision())));
  }

  const Archive& archive_;
  Verdict& verdict_;
  std::optional<Point> reached_;
  // The snapshots, by index, whose points have not been found in any changes yet.
  std::multimap<uint64_t, const Item*> unmet_;
};

}  // namespace

std::vector<std::string> FaultsInNames(const bucket::Bucket& bucket, const Timeline& timeline,
                                       const Contents& contents) {
  std::vector<std::string> faults = contents.Missing(timeline.promise);
  for (std::string& key : faults) key = bucket.Describe(key) + " is missing";
  if (!timeline.head.ok()) faults.emplace_back(Message(timeline.head));
  return faults;
}

absl::StatusOr<Verdict> Verify(const Archive& archive, const Timeline& timeline,
                               const Progress& progress) {
  QUORATE_ASSIGN_OR_RETURN(const Contents contents, ListContents(*archive.bucket, timeline.name));
  Verdict verdict{contents.snapshots.size() + contents.changes.size(),
                  FaultsInNames(*archive.bucket, timeline, contents)};
  Verifier verifier(archive, contents, verdict);
  const auto metered = std::make_shared<Metered>(
      *archive.bucket, progress, SizeOf(contents.snapshots) + SizeOf(contents.changes));
  for (const Item& item : contents.snapshots) {
    api::ArchiveHeader header;
    QUORATE_RETURN_IF_ERROR(
        verifier.Note(ReadFrames({metered, archive.secret}, item, header,
                                 [](std::string_view) { return absl::OkStatus(); })));
  }
  QUORATE_RETURN_IF_ERROR(DownloadEach(
      archive, contents.changes, [&](const Item& item, const absl::StatusOr<Changes>& changes) {
        QUORATE_RETURN_IF_ERROR(verifier.Follow(item, changes));
        return metered->Count(item.size);
      }));
  return verdict;
}

}  // namespace quorate::archive
