#include "member/backup/archive/writing/timeline_uploader.h"

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/backup/bucket/framed_object.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"

namespace quorate::archive {
namespace {

using namespace std::chrono_literals;

// Each upload of changes takes three requests, and the bucket charges for each.
constexpr Duration kChangesInterval = 2s;
constexpr Duration kRetryPause = 2s;
constexpr Duration kCheckInterval = 1min;
constexpr Duration kShortestPassInterval = 15s;
constexpr Duration kLongestPassInterval = 1h;
// One large entry can take the backlog past its limit. A healthy bucket has this long to store it.
constexpr Duration kGracePastLimit = 10s;
constexpr size_t kRememberedRequests = 64;
constexpr int64_t kMinDefaultBacklogBytes = 256 << 20;

absl::Status Corrupt() {
  return absl::FailedPreconditionError(
      "no snapshot is taken or deleted while the CORRUPT alarm is raised");
}

// Objects are uploaded one at a time, so their size limits the rate. A member with much data has
// the memory for larger ones.
size_t ChangesBytesFor(const store::Store& store) {
  return std::clamp<uint64_t>(store.bytes() / 128, kChangesBytes, 4 * kChangesBytes);
}

// Whether the database is nearly full, and a large part of it is kept only for the backlog. A
// bucket outage must not stop writes.
bool BacklogThreatensQuota(const replica::Replica& replica) {
  const store::Store& store = replica.store();
  const uint64_t own = store.backlog().own_bytes();
  const uint64_t extra = store.history().kept_bytes() + own;
  const auto quota = static_cast<uint64_t>(replica.QuotaBytes());
  const bool nearly_full = store.bytes() + own > quota - quota / 8;
  return (nearly_full || store.alarms().Has(etcdserverpb::NOSPACE)) && extra > store.bytes() / 16;
}

}  // namespace

// A timeline check, and the other things that are read with each check.
struct TimelineUploader::CheckResult {
  std::string secret;
  TimelineCheck check;
  std::vector<std::string> folders;
};

TimelineUploader::TimelineUploader(replica::Replica& replica, const Settings& settings,
                                   std::shared_ptr<bucket::Bucket> bucket)
    : replica_(replica),
      settings_(settings),
      archive_{std::move(bucket)},
      term_(replica.core().term()),
      timeline_(mark().timeline()),
      writer_(WriterOf(mark())),
      checked_through_(mark().shipped().index()),
      list_from_(checked_through_) {}

const api::ArchiveMark& TimelineUploader::mark() const { return replica_.store().backlog().mark(); }
Instant TimelineUploader::now() const { return replica_.environment().clock.Now(); }

uint64_t TimelineUploader::wall_ms() const {
  return UnixMilliseconds(replica_.environment().clock.Wall());
}

FrozenStore TimelineUploader::Freeze() const {
  return {replica_.RevocableView(), mark(), replica_.store().history().compacted()};
}

bool TimelineUploader::IsCurrent() const {
  return replica_.core().term() == term_ && mark().keeping() && mark().timeline() == timeline_ &&
         WriterOf(mark()) == writer_;
}

const Point* TimelineUploader::shipped() const {
  return cursor_ && cursor_->index() >= mark().released().index() ? &cursor_->point : nullptr;
}

bool TimelineUploader::IsCorrupt() const {
  return replica_.store().alarms().Has(etcdserverpb::CORRUPT);
}

uint64_t TimelineUploader::BacklogLimit() const {
  const uint64_t configured = settings_.backlog_bytes != 0
                                  ? settings_.backlog_bytes
                                  : std::max(replica_.QuotaBytes() / 8, kMinDefaultBacklogBytes);
  if (failing() || (shipped() == nullptr && !pending_first_)) return configured;
  // The archive is catching up, and dropping the backlog would make it start again with a snapshot.
  // That is no quicker until the backlog is as large as the rest of the data.
  return std::max(configured, replica_.store().bytes() / 2);
}

std::optional<api::MarkArchive::Release> TimelineUploader::Releasable() {
  const uint64_t limit = BacklogLimit();
  const uint64_t bytes = replica_.store().backlog().bytes();
  const bool threatens_quota = BacklogThreatensQuota(replica_);
  const bool over_limit = threatens_quota || bytes > limit;
  if (!over_limit) over_limit_since_.reset();
  if (over_limit && !over_limit_since_) over_limit_since_ = now();
  api::MarkArchive::Release release;
  if (shipped() != nullptr && shipped()->index() > mark().shipped().index()) {
    *release.mutable_through() = *shipped();
    release.set_shipped(true);
    return release;
  }
  if (!over_limit_since_) return std::nullopt;
  if (pending_first_ && pending_first_->index() > mark().released().index()) {
    *release.mutable_through() = *pending_first_;
    return release;
  }
  // Dropping the changes that follow the snapshot would only make another snapshot necessary.
  if (pending_first_ && !threatens_quota && bytes <= 2 * limit) {
    return std::nullopt;
  }
  if (shipping_.outcome.ok() && now() < *over_limit_since_ + kGracePastLimit) return std::nullopt;
  LogWarning(
      "the backup backlog is too large and is dropped, so the archive will have a gap revision={}",
      mark().head().revision());
  *release.mutable_through() = mark().head();
  return release;
}

// Runs `work` on a worker thread, and passes its result or error to `take`.
template <typename Work, typename Take>
void TimelineUploader::Run(Job& job, WorkerQueue queue, Work work, Take take) {
  job.running = true;
  Offload(replica_.environment().executor, queue, std::move(work),
          [this, alive = shared_from_this(), &job, start = now(),
           take = std::move(take)](auto result) mutable {
            job.running = false;
            if (!result.ok()) {
              if (job.outcome.ok()) LogWarning("backup fails cause={}", Message(result.status()));
              // A large snapshot that fails late must not take all of the leader's time.
              job.next = now() +
                         (&job == &archiving_ ? std::max(kRetryPause, now() - start) : kRetryPause);
            }
            job.outcome = result.status();
            take(std::move(result));
          });
}

void TimelineUploader::Advance() {
  if (checked_ && shipped() == nullptr && !broken_since_) broken_since_ = now();
  if (!shipping_.running && now() >= shipping_.next) {
    // While a `first` snapshot is uploading, a check would only say that a snapshot is needed.
    if (!pending_first_ && (!checked_ || now() >= checked_at_ + kCheckInterval)) {
      StartCheck();
    } else if (checked_ && shipped() != nullptr && shipped()->index() < mark().head().index()) {
      StartChanges();
    }
  }
  // A snapshot that finished during a check would look like another cluster's.
  if (!checked_ || checking_ || archiving_.running || now() < archiving_.next) return;
  // The existing snapshots may be the only ones without corruption.
  if (IsCorrupt()) return CompleteRequests(Corrupt(), /*only_begun=*/false);
  // Until the changes have caught up with a snapshot, there seems to be a gap before it.
  const bool complete = shipped() != nullptr && last_snapshot_ && !broken_since_ &&
                        shipped()->index() >= last_snapshot_->index();
  if (complete && now() >= next_pass_) return StartRetentionPass();
  if (IsSnapshotDue()) return StartSnapshot();
  if (last_pass_ && writer_ != 0 && unmerged_.value_or(kMaxMergedObjects) >= kMaxMergedObjects) {
    StartMerge();
  }
}

void TimelineUploader::StartCheck() {
  checking_ = true;
  FrozenStore frozen = Freeze();
  // The release of what was uploaded may not be applied yet, and the objects before a `first`
  // snapshot do not lead to that snapshot.
  if (shipped() != nullptr) *frozen.mark.mutable_released() = *shipped();
  Run(
      shipping_, WorkerQueue::kShipping,
      [archive = archive_, from = std::min(list_from_, frozen.mark.released().index()), frozen,
       known = checked_ && shipped() != nullptr, &disk = replica_.environment().disk,
       &path = settings_.encryption_key_file]() -> absl::StatusOr<CheckResult> {
        CheckResult result;
        QUORATE_ASSIGN_OR_RETURN(result.secret, bucket::ReadKey(disk, path));
        QUORATE_ASSIGN_OR_RETURN(result.check,
                                 CheckTimeline({archive.bucket, result.secret}, frozen, from,
                                               known && result.secret == archive.secret));
        QUORATE_ASSIGN_OR_RETURN(result.folders, archive.bucket->Folders());
        return result;
      },
      [this](absl::StatusOr<CheckResult> result) {
        checking_ = checked_ = false;
        if (result.ok()) return OnCheck(*std::move(result));
        CompleteRequests(result.status(), /*only_begun=*/false);
      });
}

// A deposed leader also sees unknown objects: those of its successor. So confirm leadership first.
void TimelineUploader::Fork(const std::string& cause) {
  shipping_.next = now() + kRetryPause;
  replica_.ReadIndex([this, alive = shared_from_this(), cause](const absl::Status& status) {
    forked_ = status.ok() && IsCurrent();
    if (forked_) LogWarning("starting a new timeline cause={}", cause);
  });
}

void TimelineUploader::OnCheck(CheckResult result) {
  TimelineCheck& check = result.check;
  if (!check.conflict.empty()) {
    // The new timeline branches off after the last object that belongs to this cluster.
    if (check.cursor) cursor_ = std::move(check.cursor);
    return Fork(check.conflict);
  }
  checked_ = true;
  checked_at_ = now();
  list_from_ = std::min(checked_through_, check.through);
  checked_through_ = check.through;
  archive_.secret = std::move(result.secret);
  cursor_ = std::move(check.cursor);
  if (result.folders != folders_) {
    folders_ = std::move(result.folders);
    next_pass_ = folders_changed_at_ = now();
  }
  // A newer snapshot may have finished since the listing.
  if (!last_snapshot_ || !check.last_snapshot ||
      check.last_snapshot->index() > last_snapshot_->index()) {
    last_snapshot_ = std::move(check.last_snapshot);
  }
  if (!last_snapshot_) windows_.clear();
  if (shipped() != nullptr && !windows_.empty()) *windows_.back().mutable_last() = *shipped();
}

void TimelineUploader::StartChanges() {
  shipping_.next = now() + kChangesInterval;
  Run(
      shipping_, WorkerQueue::kShipping,
      [archive = archive_, frozen = Freeze(), cursor = *cursor_,
       from = std::min(list_from_, cursor_->index()), through = checked_through_,
       bytes = ChangesBytesFor(replica_.store())]() -> absl::StatusOr<std::optional<ObjectInfo>> {
        QUORATE_ASSIGN_OR_RETURN(
            const bool unchanged,
            QuickCheckTimeline(*archive.bucket, frozen.mark, from, through, cursor));
        if (!unchanged) return std::nullopt;
        return UploadChanges(archive, frozen, cursor.point, bytes);
      },
      [this, after = cursor_->key, head = mark().head().index()](auto uploaded) {
        // After a failure, the object may still have been stored.
        if (!uploaded.ok() || !*uploaded) checked_ = false;
        if (uploaded.ok() && !*uploaded) shipping_.next = now();
        if (!checked_ || !cursor_ || cursor_->key != after) return;
        cursor_ = *std::move(uploaded);
        bytes_since_snapshot_ += cursor_->size;
        if (unmerged_) ++*unmerged_;
        if (!windows_.empty()) *windows_.back().mutable_last() = cursor_->point;
        if (cursor_->index() < head) shipping_.next = now();
      });
}

bool TimelineUploader::IsSnapshotDue() const {
  if (broken_since_ || shipped() == nullptr || !last_snapshot_) return true;
  // A fast clock may have dated the last snapshot in the future. Do not wait for that time.
  if (last_snapshot_->taken_ms > wall_ms() + kLongestStepMs) return true;
  // A restore needs the time and the disk space for every change since its snapshot.
  if (bytes_since_snapshot_ >
      std::max(last_snapshot_->size, settings_.min_bytes_between_snapshots)) {
    return true;
  }
  const WallTime last{std::chrono::milliseconds(last_snapshot_->taken_ms)};
  return settings_.schedule.Next(last) <= replica_.environment().clock.Wall() ||
         std::ranges::any_of(requests_, [](const Request& request) { return !request.result; });
}

void TimelineUploader::StartSnapshot() {
  for (Request& request : requests_) request.begun = true;
  const ObjectInfo object =
      SnapshotObject(timeline_, mark().head(), wall_ms(), /*first=*/shipped() == nullptr);
  if (object.first) pending_first_ = object.point;
  Run(
      archiving_, WorkerQueue::kArchiving,
      [archive = archive_, frozen = Freeze(), object] {
        return UploadSnapshot(archive, frozen, object);
      },
      [this, object,
       covered = bytes_since_snapshot_](const absl::StatusOr<admin::v1::Snapshot>& snapshot) {
        pending_first_.reset();
        CompleteRequests(snapshot, /*only_begun=*/true);
        if (!snapshot.ok()) return;
        LogInfo("snapshot archived revision={} bytes={} location={}", object.point.revision(),
                snapshot->size(), snapshot->location());
        last_snapshot_ = object;
        last_snapshot_->size = snapshot->size();
        bytes_since_snapshot_ -= covered;
        next_pass_ = now();
        broken_since_.reset();
        if (!object.first) return;
        cursor_ = object;
        admin::v1::Window& window = windows_.emplace_back();
        *window.mutable_first() = *window.mutable_last() = object.point;
      });
}

void TimelineUploader::StartRetentionPass() {
  Run(
      archiving_, WorkerQueue::kArchiving,
      [bucket = archive_.bucket, mark = mark(), now_ms = wall_ms(),
       retention = settings_.retention] {
        return RunRetentionPass(*bucket, mark, now_ms, Milliseconds(retention));
      },
      [this, before = shipped()->index()](absl::StatusOr<RetentionPass> pass) {
        if (pass.ok()) return OnRetentionPass(*std::move(pass), before);
        // Let a snapshot that is due run before the retry.
        next_pass_ = archiving_.next + kRetryPause;
      });
}

void TimelineUploader::OnRetentionPass(RetentionPass pass, uint64_t shipped_before) {
  next_pass_ =
      now() + std::clamp(now() - folders_changed_at_, kShortestPassInterval, kLongestPassInterval);
  NoteDeletion(pass.deletion);
  if (!pass.fork.empty() && (!last_pass_ || last_pass_->fork != pass.fork)) {
    LogWarning("the archive has a fork detail={}", pass.fork);
  }
  if (!last_pass_) merged_through_ = pass.merged_through;
  bytes_since_snapshot_ = pass.bytes_since_snapshot;
  windows_ = std::move(pass.windows);
  last_pass_ = std::move(pass);
  if (windows_.empty() || windows_.back().last().index() < shipped_before) {
    MarkDamaged("objects are missing");
  } else if (shipped() != nullptr) {
    *windows_.back().mutable_last() = *shipped();
  }
}

void TimelineUploader::StartMerge() {
  Run(
      archiving_, WorkerQueue::kArchiving,
      [archive = archive_, timeline = timeline_, after = merged_through_,
       until = shipped()->index()] { return MergeNext(archive, timeline, after, until); },
      [this](const absl::StatusOr<MergeResult>& merge) {
        if (!merge.ok()) return;
        merged_through_ = merge->through;
        unmerged_ = merge->waiting;
        if (!merge->deletion.ok()) NoteDeletion(merge->deletion);
        if (!merge->conflict.empty()) Fork(merge->conflict);
        if (!merge->damage.empty()) MarkDamaged(merge->damage);
      });
}

// Only a warning: a write-once bucket refuses every deletion, and the archive is still complete.
void TimelineUploader::NoteDeletion(const absl::Status& deletion) {
  if (!deletion.ok() && deletion_.ok()) {
    LogWarning("cannot delete merged or expired backup objects cause={}", Message(deletion));
  }
  deletion_ = deletion;
}

void TimelineUploader::MarkDamaged(std::string_view cause) {
  LogWarning("the archive is damaged, so a new snapshot is taken cause={}", cause);
  broken_since_ = now();
}

void TimelineUploader::CompleteRequests(const absl::StatusOr<admin::v1::Snapshot>& result,
                                        bool only_begun) {
  for (Request& request : requests_) {
    if (!request.result && request.begun == only_begun) request.result = result;
  }
}

absl::StatusOr<std::optional<admin::v1::Snapshot>> TimelineUploader::TakeSnapshot(
    const std::string& request_id) {
  const auto known = std::ranges::find(requests_, request_id, &Request::id);
  if (known == requests_.end()) {
    if (requests_.size() == kRememberedRequests) requests_.pop_front();
    requests_.push_back({request_id});
    return std::nullopt;
  }
  if (!known->result) return std::nullopt;
  if (known->result->ok()) return **known->result;
  absl::Status failure = known->result->status();
  requests_.erase(known);
  return failure;
}

void TimelineUploader::Describe(const LagTracker& lag, admin::v1::BackupStatus& status) const {
  Duration behind =
      lag.After((shipped() != nullptr ? *shipped() : mark().shipped()).index(), now());
  if (broken_since_) behind = std::max({behind, now() - *broken_since_, Duration(1ms)});
  status.set_behind_ms(Milliseconds(behind));
  const absl::Status& outcome = shipping_.outcome.ok() ? archiving_.outcome : shipping_.outcome;
  status.set_error(std::string(Message(outcome.ok() && IsCorrupt() ? Corrupt() : outcome)));
  status.mutable_line()->set_name(timeline_);
  status.mutable_line()->set_family(mark().family());
  status.mutable_line()->mutable_windows()->Add(windows_.begin(), windows_.end());
  if (last_snapshot_) status.set_snapshot_time_ms(last_snapshot_->taken_ms);
  if (!deletion_.ok()) {
    status.add_warnings(fmt::format("objects that are merged or have expired are not deleted: {}",
                                    Message(deletion_)));
    status.add_warning_kinds(admin::v1::BackupStatus::WARNING_DELETION_FAILS);
  }
  if (!last_pass_) return;
  status.set_listed(true);
  status.mutable_earlier()->Add(last_pass_->earlier.begin(), last_pass_->earlier.end());
  if (!last_pass_->fork.empty()) {
    status.add_warnings(last_pass_->fork);
    status.add_warning_kinds(admin::v1::BackupStatus::WARNING_FORK);
  }
}

}  // namespace quorate::archive
