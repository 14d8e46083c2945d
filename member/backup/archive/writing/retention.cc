#include "member/backup/archive/writing/retention.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/writing/batch_deleter.h"

namespace quorate::archive {
namespace {

// A leader whose clock is ahead must not delete recent snapshots. So this limits each snapshot's
// age to the sum of the steady time steps since the snapshot, which excludes every clock jump.
absl::Status LimitAges(bucket::Bucket& bucket, const std::string& timeline, uint64_t now_ms,
                       std::vector<ObjectInfo>& snapshots) {
  std::vector<uint64_t> passed_before;
  uint64_t passed_ms = 0;
  Point last;
  QUORATE_RETURN_IF_ERROR(
      ScanObjects(bucket, ChangesFolder(timeline), 0, [&](const ObjectInfo& changes) {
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
                    uint64_t retention_ms, RetentionPass& pass) {
  const std::string& timeline = mark.timeline();
  const uint64_t horizon_ms = now_ms - std::min(retention_ms, now_ms);
  Listing listing;
  QUORATE_ASSIGN_OR_RETURN(listing.snapshots, ListSnapshots(bucket, timeline));
  // Format 1 has no heartbeats, so there a jump in time only means that the cluster was idle.
  if (listing.OldestNeeded(horizon_ms) != nullptr && !mark.writers().empty()) {
    QUORATE_RETURN_IF_ERROR(LimitAges(bucket, timeline, now_ms, listing.snapshots));
  }
  const std::vector<ObjectInfo>& snapshots = listing.snapshots;
  if (snapshots.size() > 1) pass.merged_through = snapshots[snapshots.size() - 2].index();
  const ObjectInfo* needed = listing.OldestNeeded(horizon_ms);
  BatchDeleter deleter(bucket);
  for (const ObjectInfo* old = snapshots.data(); needed != nullptr && old != needed; ++old) {
    deleter.Add(old->key);
  }
  deleter.Finish().IgnoreError();

  const auto drop = [&](ObjectInfo changes) {
    deleter.Add(std::move(changes.key));
    return true;
  };
  const auto visit = [&](ObjectInfo changes) {
    if (changes.merged) pass.merged_through = std::max(pass.merged_through, changes.index());
    if (!snapshots.empty() && changes.index() > snapshots.back().index()) {
      pass.bytes_since_snapshot += changes.size;
    }
    return needed == nullptr || changes.index() > needed->index() || drop(std::move(changes));
  };
  QUORATE_RETURN_IF_ERROR(ScanChanges(bucket, timeline, 0, visit, drop));
  QUORATE_RETURN_IF_ERROR(DropOldReceipts(bucket, timeline, deleter));
  pass.deletion = deleter.Finish();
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
      "the archive at {} has a fork, caused by a restore drill, a copy of the volumes, or a "
      "cluster that kept running after it was restored: this cluster writes {}, and there is also "
      "{}. A restore into a new cluster must name its timeline, until `quorate backup prune` has "
      "deleted the other branches",
      bucket.Describe(""), mark.timeline(), fmt::join(others, " and "));
}

}  // namespace

absl::StatusOr<RetentionPass> RunRetentionPass(bucket::Bucket& bucket, const api::ArchiveMark& mark,
                                               uint64_t now_ms, uint64_t retention_ms) {
  RetentionPass pass;
  QUORATE_RETURN_IF_ERROR(Expire(bucket, mark, now_ms, retention_ms, pass));
  QUORATE_ASSIGN_OR_RETURN(const Listing own, ListOutline(bucket, mark.timeline()));
  pass.windows = own.Windows();

  QUORATE_ASSIGN_OR_RETURN(const std::vector<Timeline> timelines, ListTimelines(bucket));
  pass.fork = DescribeFork(bucket, timelines, mark);
  const Timeline* self = FindTimeline(timelines, mark.timeline());
  if (self == nullptr) return pass;
  for (const Ancestor& ancestor : HistoryBefore(self->ancestors, timelines)) {
    const Timeline* stored = FindTimeline(timelines, ancestor.timeline());
    if (stored == nullptr || !ancestor.has_end()) continue;
    QUORATE_ASSIGN_OR_RETURN(const Listing outline, ListOutline(bucket, stored->name));
    const std::vector<admin::v1::Window> windows = WindowsUntil(outline, ancestor.end());
    admin::v1::Timeline& earlier = pass.earlier.emplace_back(TimelineSummary(*stored));
    earlier.mutable_windows()->Add(windows.begin(), windows.end());
  }
  return pass;
}

}  // namespace quorate::archive
