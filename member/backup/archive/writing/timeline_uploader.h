#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "member/backup/archive/writing/lag.h"
#include "member/backup/archive/writing/merge.h"
#include "member/backup/archive/writing/retention.h"
#include "member/backup/archive/writing/settings.h"
#include "member/backup/archive/writing/timeline_check.h"
#include "member/common/base/executor.h"
#include "member/common/base/ids.h"

namespace quorate::replica {
class Replica;
}

namespace quorate::archive {

// Uploads to one timeline, for one leader's term. It does not rely on what an earlier leader knew:
// it checks the archive, and resumes where the archive ends. Use it from the event loop.
//
// Two jobs can run on worker threads at once, so that changes never wait for a large snapshot. One
// job checks the timeline or uploads changes. The other takes a snapshot, runs a retention pass or
// merges objects.
class TimelineUploader : public std::enable_shared_from_this<TimelineUploader> {
 public:
  TimelineUploader(replica::Replica& replica, const Settings& settings,
                   std::shared_ptr<bucket::Bucket> bucket);

  // False once the term, the timeline or the writer id has changed.
  bool IsCurrent() const;
  // Starts the jobs that are due.
  void Advance();

  // The part of the backlog that members may drop: what is uploaded, or else what exceeds the
  // limit.
  std::optional<api::MarkArchive::Release> Releasable();
  // Whether the timeline has been checked, and no upload has failed since.
  bool checked() const { return checked_; }
  bool failing() const { return !shipping_.outcome.ok(); }
  // Whether it is uploading a snapshot that nothing in the archive leads up to.
  bool starting_afresh() const { return pending_first_.has_value(); }
  // Whether another cluster has written to the timeline, for example a copy of the volumes.
  bool forked() const { return forked_; }

  void Describe(const LagTracker& lag, admin::v1::BackupStatus& status) const;
  absl::StatusOr<std::optional<admin::v1::Snapshot>> TakeSnapshot(const std::string& request_id);

 private:
  struct Job {
    bool running = false;
    Instant next{};
    // The result of the last attempt.
    absl::Status outcome;
  };
  struct Request {
    std::string id;
    bool begun = false;
    std::optional<absl::StatusOr<admin::v1::Snapshot>> result;
  };
  struct CheckResult;

  template <typename Work, typename Take>
  void Run(Job& job, WorkerQueue queue, Work work, Take take);
  const api::ArchiveMark& mark() const;
  // How far the archive reaches without a gap. Null if that is unknown, or is before the start of
  // the backlog.
  const Point* shipped() const;
  bool IsCorrupt() const;
  uint64_t BacklogLimit() const;
  FrozenStore Freeze() const;
  Instant now() const;
  uint64_t wall_ms() const;

  void StartCheck();
  void OnCheck(CheckResult result);
  void Fork(const std::string& cause);
  void StartChanges();
  bool IsSnapshotDue() const;
  void StartSnapshot();
  void StartRetentionPass();
  void OnRetentionPass(RetentionPass pass, uint64_t shipped_before);
  void StartMerge();
  void NoteDeletion(const absl::Status& deletion);
  void MarkDamaged(std::string_view cause);
  void CompleteRequests(const absl::StatusOr<admin::v1::Snapshot>& result, bool only_begun);

  replica::Replica& replica_;
  const Settings& settings_;
  Archive archive_;
  const Term term_;
  const std::string timeline_;
  const uint64_t writer_;

  Job shipping_;
  Job archiving_;
  bool checked_ = false;
  bool checking_ = false;
  Instant checked_at_{};
  Instant next_pass_{};
  // Retention passes are frequent after a new folder appears, because a related cluster may be
  // starting. They then become rare.
  Instant folders_changed_at_{};
  std::vector<std::string> folders_;
  bool forked_ = false;
  // The highest index seen by the last check, and by the check before it. Listings start at the
  // second, because another writer's upload may arrive well after the object that it overlaps.
  uint64_t checked_through_;
  uint64_t list_from_;
  // The last object of the unbroken run that the members' backlog continues.
  std::optional<ObjectInfo> cursor_;
  // Since when the archive has needed a new snapshot. Unset if it needs none.
  std::optional<Instant> broken_since_;
  // While a `first` snapshot is uploading, the point where it will put the cursor.
  std::optional<Point> pending_first_;
  std::optional<Instant> over_limit_since_;
  std::optional<ObjectInfo> last_snapshot_;
  // The size of the objects of changes that follow it.
  uint64_t bytes_since_snapshot_ = 0;
  std::vector<admin::v1::Window> windows_;
  std::optional<RetentionPass> last_pass_;
  absl::Status deletion_;

  uint64_t merged_through_ = 0;
  // How many objects after `merged_through_` wait to be merged. Unset if that is unknown.
  std::optional<size_t> unmerged_;

  std::deque<Request> requests_;
};

}  // namespace quorate::archive
