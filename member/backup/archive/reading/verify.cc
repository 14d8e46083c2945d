#include "member/backup/archive/reading/verify.h"

#include <map>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/backup/archive/reading/metered_bucket.h"

namespace quorate::archive {
namespace {

class Verifier {
 public:
  Verifier(const Archive& archive, const Listing& listing, VerifyResult& result)
      : archive_(archive), result_(result) {
    for (const ObjectInfo& snapshot : listing.snapshots)
      unmatched_.emplace(snapshot.index(), &snapshot);
  }

  // Records a fault of the object. Returns any other error, such as an outage.
  absl::Status Note(const absl::Status& read) {
    // An object that was deleted since the listing has expired, or was merged.
    if (read.ok() || absl::IsNotFound(read)) return absl::OkStatus();
    if (!absl::IsDataLoss(read) && !absl::IsFailedPrecondition(read)) return read;
    result_.faults.emplace_back(Message(read));
    return absl::OkStatus();
  }

  absl::Status Follow(const ObjectInfo& object, const absl::StatusOr<DownloadedChanges>& changes) {
    if (!changes.ok()) return Note(changes.status());
    const Point& start = changes->header.point();
    if (!reached_ || object.after > reached_->index()) reached_ = start;
    // Only the snapshots whose points lie within these changes can be compared with them.
    unmatched_.erase(unmatched_.begin(), unmatched_.lower_bound(reached_->index()));
    MatchSnapshots(*reached_);
    const absl::StatusOr<bool> continues =
        ReadEffectsAfter(archive_, object, *changes, *reached_, [&](const api::Effects& frame) {
          for (const api::Effects::Effect& effect : frame.effects()) MatchSnapshots(effect.point());
          return absl::OkStatus();
        });
    if (continues.ok() && !*continues) ReportTwoWriters(object, start);
    for (; !unmatched_.empty() && unmatched_.begin()->first <= object.index();
         unmatched_.erase(unmatched_.begin())) {
      if (continues.value_or(false)) ReportTwoWriters(*unmatched_.begin()->second, start);
    }
    reached_ = object.point;
    return Note(continues.status());
  }

 private:
  void MatchSnapshots(const Point& point) {
    auto [next, end] = unmatched_.equal_range(point.index());
    while (next != end)
      next = SamePoint(next->second->point, point) ? unmatched_.erase(next) : ++next;
  }

  void ReportTwoWriters(const ObjectInfo& object, const Point& shared) {
    result_.faults.emplace_back(
        Message(TwoWritersError(*archive_.bucket, object, shared.revision())));
  }

  const Archive& archive_;
  VerifyResult& result_;
  std::optional<Point> reached_;
  // The snapshots, by index, whose points have not been found in any changes yet.
  std::multimap<uint64_t, const ObjectInfo*> unmatched_;
};

}  // namespace

std::vector<std::string> FaultsInNames(const bucket::Bucket& bucket, const Timeline& timeline,
                                       const Listing& listing) {
  std::vector<std::string> faults = listing.Missing(timeline.newest_known);
  for (std::string& key : faults) key = bucket.Describe(key) + " is missing";
  if (!timeline.head.ok()) faults.emplace_back(Message(timeline.head));
  return faults;
}

absl::StatusOr<VerifyResult> Verify(const Archive& archive, const Timeline& timeline,
                                    const Progress& progress) {
  QUORATE_ASSIGN_OR_RETURN(const Listing listing, ListObjects(*archive.bucket, timeline.name));
  VerifyResult result{listing.snapshots.size() + listing.changes.size(),
                      FaultsInNames(*archive.bucket, timeline, listing)};
  Verifier verifier(archive, listing, result);
  const auto metered = std::make_shared<MeteredBucket>(
      *archive.bucket, progress, SizeOf(listing.snapshots) + SizeOf(listing.changes));
  for (const ObjectInfo& object : listing.snapshots) {
    api::ArchiveHeader header;
    QUORATE_RETURN_IF_ERROR(
        verifier.Note(ReadFrames({metered, archive.secret}, object, header,
                                 [](std::string_view) { return absl::OkStatus(); })));
  }
  QUORATE_RETURN_IF_ERROR(
      DownloadEach(archive, listing.changes,
                   [&](const ObjectInfo& object, const absl::StatusOr<DownloadedChanges>& changes) {
                     QUORATE_RETURN_IF_ERROR(verifier.Follow(object, changes));
                     return metered->Count(object.size);
                   }));
  return result;
}

}  // namespace quorate::archive
