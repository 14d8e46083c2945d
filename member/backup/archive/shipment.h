#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "member/backup/archive/lag.h"
#include "member/backup/archive/merge.h"
#include "member/backup/archive/review.h"
#include "member/backup/archive/settings.h"
#include "member/backup/archive/survey.h"
#include "member/common/base/executor.h"
#include "member/common/base/ids.h"

namespace quorate::replica {
class Replica;
}

namespace quorate::archive {

// One leader's work on one timeline, for one term. It trusts nothing that an earlier leader knew:
// it looks at the archive, and goes on from where that ends. Use it from the event loop.
//
// Two jobs can be under way beside the loop, so that changes never wait for a large snapshot:
// a survey or a run of changes, and a snapshot, a review or a merge.
class Shipment : public std::enable_shared_from_this<Shipment> {
 public:
  Shipment(replica::Replica& replica, const Settings& settings,
           std::shared_ptr<bucket::Bucket> bucket);

  // False once the term, the timeline or its writer is another.
  bool IsCurrent() const;
  // Starts the jobs that are due.
  void Advance();

  // What the members need keep no longer: what is shipped, or else what has outgrown the cap.
  std::optional<api::MarkArchive::Release> Releasable();
  // The archive has been looked at, and nothing has failed since.
  bool surveyed() const { return surveyed_; }
  bool failing() const { return !shipping_.outcome.ok(); }
  // The timeline holds history that is not this cluster's, as when a copy of its volumes runs too.
  bool forked() const { return forked_; }

  void Describe(const Lag& lag, admin::v1::BackupStatus& status) const;
  absl::StatusOr<std::optional<admin::v1::Snapshot>> TakeSnapshot(const std::string& request_id);

 private:
  struct Job {
    bool running = false;
    Instant next{};
    // Of the last attempt.
    absl::Status outcome;
  };
  struct Request {
    std::string id;
    bool begun = false;
    std::optional<absl::StatusOr<admin::v1::Snapshot>> answer;
  };
  struct Look;

  template <typename Work, typename Take>
  void Run(Job& job, WorkerQueue lane, Work work, Take take);
  const api::ArchiveMark& mark() const;
  // How far the archive reaches with no hole. Null while that is unknown, or short of the backlog.
  const Point* shipped() const;
  bool IsCorrupt() const;
  Moment Freeze() const;
  Instant now() const;
  uint64_t wall_ms() const;

  void StartSurvey();
  void OnSurvey(Look look);
  void Fork(const std::string& cause);
  void StartChanges();
  bool IsSnapshotDue() const;
  void StartSnapshot();
  void StartReview();
  void OnReview(Review review, uint64_t shipped_before);
  void StartMerge();
  void NoteDeletion(const absl::Status& deletion);
  void Break(std::string_view cause);
  void Answer(const absl::StatusOr<admin::v1::Snapshot>& answer, bool only_begun);

  replica::Replica& replica_;
  const Settings& settings_;
  Archive archive_;
  const Term term_;
  const std::string timeline_;
  const uint64_t writer_;

  Job shipping_;
  Job archiving_;
  bool surveyed_ = false;
  bool surveying_ = false;
  Instant surveyed_at_{};
  Instant next_review_{};
  // Reviews come often while a relative may be starting, and grow rare after that.
  Instant folders_changed_at_{};
  std::vector<std::string> folders_;
  bool forked_ = false;
  // How far the last survey saw, and the one before. Listings begin at the second, since another
  // writer's upload may land some time after the one that it overlaps.
  uint64_t surveyed_through_;
  uint64_t list_from_;
  // The last object of the unbroken run that the members' backlog continues.
  std::optional<Item> cursor_;
  // When the archive was first seen to need a snapshot. Unset if it does not.
  std::optional<Instant> broken_since_;
  // Where the first snapshot that is on its way will put the cursor.
  std::optional<Point> awaited_;
  std::optional<Instant> over_cap_since_;
  std::optional<Item> last_snapshot_;
  std::vector<admin::v1::Window> windows_;
  std::optional<Review> review_;
  absl::Status deletion_;

  uint64_t merged_through_ = 0;
  // How many objects are known to wait after that. Unset if a merge should look.
  std::optional<size_t> unmerged_;

  std::deque<Request> requests_;
};

}  // namespace quorate::archive
