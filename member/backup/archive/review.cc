#include "member/backup/archive/review.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/deletion.h"
#include "member/backup/archive/route.h"

namespace quorate::archive {
namespace {

// A leader whose clock is ahead must not delete recent snapshots. So this limits each snapshot's
// age to the sum of the steady time steps since the snapshot, which excludes every clock jump.
absl::Status LimitAges(bucket::Bucket& bucket, const std::string& timeline, uint64_t now_ms,
                       std::vector<Item>& snapshots) {
  std::vector<uint64_t> passed_before;
  uint64_t passed_ms = 0;
  Point last;
  QUORATE_RETURN_IF_ERROR(ScanItems(bucket, ChangesFolder(timeline), 0, [&](const Item& changes) {
    const bool continues =
        changes.after < last.index() || IsSteadyStep(last.time_ms(), changes.since_ms);
    const uint64_t end_ms = changes.point.time_ms();
    const uint64_t start_ms = std::min(continues ? last.time_ms() : changes.since_ms, end_ms);
    for (size_t i = passed_before.size();
         i < snapshots.size() && snapshots[i].index() <= changes.index(); ++i) {
      const uint64_t taken_ms = std::clamp(snapshots[i].point.time_ms(), start_ms, end_ms);
      passed_before.push_back(passed_ms + taken_ms - start_ms);
    }
    passed_ms += end_ms - start_ms;
    last = changes.point;
    return true;
  }));
  passed_before.resize(snapshots.size(), passed_ms);
  for (size_t i = 0; i < snapshots.size(); ++i) {
    const uint64_t age_ms = std::min(passed_ms - passed_before[i], now_ms);
    snapshots[i].taken_ms = std::max(snapshots[i].taken_ms, now_ms - age_ms);
  }
  return absl::OkStatus();
}

// Snapshots are deleted first, so that no snapshot is left without the changes that follow it.
absl::Status Expire(bucket::Bucket& bucket, const api::ArchiveMark& mark, uint64_t now_ms,
                    uint64_t retention_ms, Review& review) {
  const std::string& timeline = mark.timeline();
  const uint64_t horizon_ms = now_ms - std::min(retention_ms, now_ms);
  Contents contents;
  QUORATE_ASSIGN_OR_RETURN(contents.snapshots, ListSnapshots(bucket, timeline));
  // Format 1 has no heartbeats, so there a jump in time only means that the cluster was idle.
  if (contents.OldestNeeded(horizon_ms) != nullptr && !mark.writers().empty()) {
    QUORATE_RETURN_IF_ERROR(LimitAges(bucket, timeline, now_ms, contents.snapshots));
  }
  const std::vector<Item>& snapshots = contents.snapshots;
  if (snapshots.size() > 1) review.merged_through = snapshots[snapshots.size() - 2].index();
  const Item* needed = contents.OldestNeeded(horizon_ms);
  Deletion deletion(bucket);
  for (const Item* old = snapshots.data(); needed != nullptr && old != needed; ++old) {
    deletion.Add(old->key);
  }
  deletion.Finish().IgnoreError();

  const auto drop = [&](Item changes) {
    deletion.Add(std::move(changes.key));
    return true;
  };
  const auto judge = [&](Item changes) {
    if (changes.merged) review.merged_through = std::max(review.merged_through, changes.index());
    return needed == nullptr || changes.index() > needed->index() || drop(std::move(changes));
  };
  QUORATE_RETURN_IF_ERROR(ScanChanges(bucket, timeline, 0, judge, drop));
  QUORATE_RETURN_IF_ERROR(DropOldReceipts(bucket, timeline, deletion));
  review.deletion = deletion.Finish();
  return absl::OkStatus();
}

std::string DescribeFork(const bucket::Bucket& bucket, const std::vector<Timeline>& timelines,
                         const api::ArchiveMark& mark) {
  std::vector<std::string> others;
  for (const Timeline* branch : BranchesOfFamily(timelines, mark.family())) {
    if (branch->name != mark.timeline()) others.push_back(branch->name);
  }
  if (others.empty()) return "";
  return fmt::format(
      "the archive at {} has a fork, caused by a restore drill, a copy of the volumes, or a cluster that kept running after it was restored: this cluster writes {}, and there is also {}. A restore into a new cluster must name its timeline, until `quorate backup prune` has deleted the other branches",
      bucket.Describe(""), mark.timeline(), fmt::join(others, " and "));
}

}  // namespace

absl::StatusOr<Review> TakeReview(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                  uint64_t now_ms, uint64_t retention_ms) {
  Review review;
  QUORATE_RETURN_IF_ERROR(Expire(bucket, mark, now_ms, retention_ms, review));
  QUORATE_ASSIGN_OR_RETURN(const Contents own, ListOutline(bucket, mark.timeline()));
  review.windows = own.Windows();

  QUORATE_ASSIGN_OR_RETURN(const std::vector<Timeline> timelines, ListTimelines(bucket));
  review.fork = DescribeFork(bucket, timelines, mark);
  const Timeline* self = FindTimeline(timelines, mark.timeline());
  if (self == nullptr) return review;
  for (const Ancestor& ancestor : HistoryBefore(self->ancestors, timelines)) {
    const Timeline* stored = FindTimeline(timelines, ancestor.timeline());
    if (stored == nullptr || !ancestor.has_end()) continue;
    QUORATE_ASSIGN_OR_RETURN(const Contents outline, ListOutline(bucket, stored->name));
    const std::vector<admin::v1::Window> windows = WindowsUntil(outline, ancestor.end());
    admin::v1::Timeline& earlier = review.earlier.emplace_back(Summary(*stored));
    earlier.mutable_windows()->Add(windows.begin(), windows.end());
  }
  return review;
}

}  // namespace quorate::archive
