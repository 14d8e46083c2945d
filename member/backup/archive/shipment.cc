#include "member/backup/archive/shipment.h"

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/backup/bucket/sealed.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"

namespace quorate::archive {
namespace {

using namespace std::chrono_literals;

// Each run of changes is three requests that the bucket charges for.
constexpr Duration kChangesInterval = 2s;
constexpr Duration kRetryPause = 2s;
constexpr Duration kSurveyInterval = 1min;
constexpr Duration kShortestReviewInterval = 15s;
constexpr Duration kLongestReviewInterval = 1h;
// One large entry can take the backlog past its cap, and a bucket that works should get to take it.
constexpr Duration kGracePastCap = 10s;
constexpr size_t kRememberedRequests = 64;

absl::Status Corrupt() {
  return absl::FailedPreconditionError(
      "no snapshot is taken or deleted while the CORRUPT alarm is raised");
}

// Whether what is stored only for the archive's sake is a good part of a store that has no room
// left. An outage of the bucket must not stop writes.
bool BacklogCrowdsOutWrites(const replica::Replica& replica) {
  const store::Store& store = replica.store();
  const uint64_t own = store.backlog().own_bytes();
  const uint64_t extra = store.history().kept_bytes() + own;
  const auto quota = static_cast<uint64_t>(replica.QuotaBytes());
  const bool nearly_full = store.bytes() + own > quota - quota / 8;
  return (nearly_full || store.alarms().Has(etcdserverpb::NOSPACE)) && extra > store.bytes() / 16;
}

}  // namespace

// A survey, with what else is read as often.
struct Shipment::Look {
  std::string secret;
  Survey survey;
  std::vector<std::string> folders;
};

Shipment::Shipment(replica::Replica& replica, const Settings& settings,
                   std::shared_ptr<bucket::Bucket> bucket)
    : replica_(replica),
      settings_(settings),
      archive_{std::move(bucket)},
      term_(replica.core().term()),
      timeline_(mark().timeline()),
      writer_(WriterOf(mark())),
      surveyed_through_(mark().shipped().index()),
      list_from_(surveyed_through_) {}

const api::ArchiveMark& Shipment::mark() const { return replica_.store().backlog().mark(); }
Instant Shipment::now() const { return replica_.environment().clock.Now(); }

uint64_t Shipment::wall_ms() const { return UnixMilliseconds(replica_.environment().clock.Wall()); }

Moment Shipment::Freeze() const {
  return {replica_.RevocableView(), mark(), replica_.store().history().compacted()};
}

bool Shipment::IsCurrent() const {
  return replica_.core().term() == term_ && mark().keeping() && mark().timeline() == timeline_ &&
         WriterOf(mark()) == writer_;
}

const Point* Shipment::shipped() const {
  return cursor_ && cursor_->index() >= mark().released().index() ? &cursor_->point : nullptr;
}

bool Shipment::IsCorrupt() const { return replica_.store().alarms().Has(etcdserverpb::CORRUPT); }

std::optional<api::MarkArchive::Release> Shipment::Releasable() {
  const uint64_t bytes = replica_.store().backlog().bytes();
  const bool crowding = BacklogCrowdsOutWrites(replica_);
  const bool over_cap = crowding || bytes > settings_.backlog_bytes;
  if (!over_cap) over_cap_since_.reset();
  if (over_cap && !over_cap_since_) over_cap_since_ = now();
  api::MarkArchive::Release release;
  if (shipped() != nullptr && shipped()->index() > mark().shipped().index()) {
    *release.mutable_through() = *shipped();
    release.set_shipped(true);
    return release;
  }
  if (!over_cap_since_) return std::nullopt;
  if (awaited_ && awaited_->index() > mark().released().index()) {
    *release.mutable_through() = *awaited_;
    return release;
  }
  // Giving up what follows the snapshot would only call for another.
  if (awaited_ && !crowding && bytes <= 2 * settings_.backlog_bytes) return std::nullopt;
  if (shipping_.outcome.ok() && now() < *over_cap_since_ + kGracePastCap) return std::nullopt;
  LogWarning("too much waits to be shipped, so the archive will have a gap revision={}",
             mark().head().revision());
  *release.mutable_through() = mark().head();
  return release;
}

// Gives `take` what `work` returns, an error too.
template <typename Work, typename Take>
void Shipment::Run(Job& job, WorkerQueue lane, Work work, Take take) {
  job.running = true;
  Offload(replica_.environment().executor, lane, std::move(work),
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

void Shipment::Advance() {
  if (surveyed_ && shipped() == nullptr && !broken_since_) broken_since_ = now();
  if (!shipping_.running && now() >= shipping_.next) {
    // While a first snapshot is on its way, a survey would only say that one is needed.
    if (!awaited_ && (!surveyed_ || now() >= surveyed_at_ + kSurveyInterval)) {
      StartSurvey();
    } else if (surveyed_ && shipped() != nullptr && shipped()->index() < mark().head().index()) {
      StartChanges();
    }
  }
  // A snapshot that overtook a survey would look like another cluster's.
  if (!surveyed_ || surveying_ || archiving_.running || now() < archiving_.next) return;
  // The snapshots from before may be the only sound ones.
  if (IsCorrupt()) return Answer(Corrupt(), /*only_begun=*/false);
  // Until the changes have caught up with a snapshot, there seems to be a gap before it.
  const bool whole = shipped() != nullptr && last_snapshot_ && !broken_since_ &&
                     shipped()->index() >= last_snapshot_->index();
  if (whole && now() >= next_review_) return StartReview();
  if (IsSnapshotDue()) return StartSnapshot();
  if (review_ && writer_ != 0 && unmerged_.value_or(kMostMerged) >= kMostMerged) StartMerge();
}

void Shipment::StartSurvey() {
  surveying_ = true;
  Moment moment = Freeze();
  // Its release may still be on its way, and what came before a first snapshot does not lead to it.
  if (shipped() != nullptr) *moment.mark.mutable_released() = *shipped();
  Run(
      shipping_, WorkerQueue::kShipping,
      [archive = archive_, from = std::min(list_from_, moment.mark.released().index()), moment,
       known = surveyed_ && shipped() != nullptr, &disk = replica_.environment().disk,
       &path = settings_.encryption_key_file]() -> absl::StatusOr<Look> {
        Look look;
        QUORATE_ASSIGN_OR_RETURN(look.secret, bucket::ReadKey(disk, path));
        QUORATE_ASSIGN_OR_RETURN(look.survey,
                                 TakeSurvey({archive.bucket, look.secret}, moment, from,
                                            known && look.secret == archive.secret));
        QUORATE_ASSIGN_OR_RETURN(look.folders, archive.bucket->Folders());
        return look;
      },
      [this](absl::StatusOr<Look> look) {
        surveying_ = surveyed_ = false;
        if (look.ok()) return OnSurvey(*std::move(look));
        Answer(look.status(), /*only_begun=*/false);
      });
}

// A leader that was replaced without knowing it sees the same, in its successor's work.
void Shipment::Fork(const std::string& cause) {
  shipping_.next = now() + kRetryPause;
  replica_.ReadIndex([this, alive = shared_from_this(), cause](const absl::Status& status) {
    forked_ = status.ok() && IsCurrent();
    if (forked_) LogWarning("leaving the timeline for a new one cause={}", cause);
  });
}

void Shipment::OnSurvey(Look look) {
  Survey& survey = look.survey;
  if (!survey.intrusion.empty()) {
    // The new timeline leaves this one after all that is the cluster's own.
    if (survey.cursor) cursor_ = std::move(survey.cursor);
    return Fork(survey.intrusion);
  }
  surveyed_ = true;
  surveyed_at_ = now();
  list_from_ = std::min(surveyed_through_, survey.through);
  surveyed_through_ = survey.through;
  archive_.secret = std::move(look.secret);
  cursor_ = std::move(survey.cursor);
  if (look.folders != folders_) {
    folders_ = std::move(look.folders);
    next_review_ = folders_changed_at_ = now();
  }
  // One may have arrived since the listing.
  if (!last_snapshot_ || !survey.last_snapshot ||
      survey.last_snapshot->index() > last_snapshot_->index()) {
    last_snapshot_ = std::move(survey.last_snapshot);
  }
  if (!last_snapshot_) windows_.clear();
  if (shipped() != nullptr && !windows_.empty()) *windows_.back().mutable_last() = *shipped();
}

void Shipment::StartChanges() {
  shipping_.next = now() + kChangesInterval;
  Run(
      shipping_, WorkerQueue::kShipping,
      [archive = archive_, moment = Freeze(), cursor = *cursor_,
       from = std::min(list_from_, cursor_->index()),
       through = surveyed_through_]() -> absl::StatusOr<std::optional<Item>> {
        QUORATE_ASSIGN_OR_RETURN(const bool undisturbed, IsUndisturbed(*archive.bucket, moment.mark,
                                                                       from, through, cursor));
        if (!undisturbed) return std::nullopt;
        return UploadChanges(archive, moment, cursor.point);
      },
      [this, after = cursor_->key, head = mark().head().index()](auto uploaded) {
        // After a failure, the object may have arrived all the same.
        if (!uploaded.ok() || !*uploaded) surveyed_ = false;
        if (uploaded.ok() && !*uploaded) shipping_.next = now();
        if (!surveyed_ || !cursor_ || cursor_->key != after) return;
        cursor_ = *std::move(uploaded);
        if (unmerged_) ++*unmerged_;
        if (!windows_.empty()) *windows_.back().mutable_last() = cursor_->point;
        if (cursor_->index() < head) shipping_.next = now();
      });
}

bool Shipment::IsSnapshotDue() const {
  if (broken_since_ || shipped() == nullptr || !last_snapshot_) return true;
  // The schedule must not wait for a time that a fast clock gave the last one.
  if (last_snapshot_->taken_ms > wall_ms() + kLongestStepMs) return true;
  const WallTime last{std::chrono::milliseconds(last_snapshot_->taken_ms)};
  return settings_.schedule.Next(last) <= replica_.environment().clock.Wall() ||
         std::ranges::any_of(requests_, [](const Request& request) { return !request.answer; });
}

void Shipment::StartSnapshot() {
  for (Request& request : requests_) request.begun = true;
  const Item item =
      SnapshotItem(timeline_, mark().head(), wall_ms(), /*first=*/shipped() == nullptr);
  if (item.first) awaited_ = item.point;
  Run(
      archiving_, WorkerQueue::kArchiving,
      [archive = archive_, moment = Freeze(), item] {
        return UploadSnapshot(archive, moment, item);
      },
      [this, item](const absl::StatusOr<admin::v1::Snapshot>& snapshot) {
        awaited_.reset();
        Answer(snapshot, /*only_begun=*/true);
        if (!snapshot.ok()) return;
        LogInfo("snapshot archived revision={} bytes={} location={}", item.point.revision(),
                snapshot->size(), snapshot->location());
        last_snapshot_ = item;
        next_review_ = now();
        broken_since_.reset();
        if (!item.first) return;
        cursor_ = item;
        admin::v1::Window& window = windows_.emplace_back();
        *window.mutable_first() = *window.mutable_last() = item.point;
      });
}

void Shipment::StartReview() {
  Run(
      archiving_, WorkerQueue::kArchiving,
      [bucket = archive_.bucket, mark = mark(), now_ms = wall_ms(),
       retention = settings_.retention] {
        return TakeReview(*bucket, mark, now_ms, Milliseconds(retention));
      },
      [this, before = shipped()->index()](absl::StatusOr<Review> review) {
        if (review.ok()) return OnReview(*std::move(review), before);
        // A snapshot that is due gets its turn first.
        next_review_ = archiving_.next + kRetryPause;
      });
}

void Shipment::OnReview(Review review, uint64_t shipped_before) {
  next_review_ = now() + std::clamp(now() - folders_changed_at_, kShortestReviewInterval,
                                    kLongestReviewInterval);
  NoteDeletion(review.deletion);
  if (!review.fork.empty() && (!review_ || review_->fork != review.fork)) {
    LogWarning("the archive has a fork detail={}", review.fork);
  }
  if (!review_) merged_through_ = review.merged_through;
  windows_ = std::move(review.windows);
  review_ = std::move(review);
  if (windows_.empty() || windows_.back().last().index() < shipped_before) {
    Break("objects have gone");
  } else if (shipped() != nullptr) {
    *windows_.back().mutable_last() = *shipped();
  }
}

void Shipment::StartMerge() {
  Run(
      archiving_, WorkerQueue::kArchiving,
      [archive = archive_, timeline = timeline_, after = merged_through_,
       until = shipped()->index()] { return MergeNext(archive, timeline, after, until); },
      [this](const absl::StatusOr<Merge>& merge) {
        if (!merge.ok()) return;
        merged_through_ = merge->through;
        unmerged_ = merge->waiting;
        if (!merge->deletion.ok()) NoteDeletion(merge->deletion);
        if (!merge->intrusion.empty()) Fork(merge->intrusion);
        if (!merge->damage.empty()) Break(merge->damage);
      });
}

// A write-once bucket refuses every deletion, and the archive is whole all the same.
void Shipment::NoteDeletion(const absl::Status& deletion) {
  if (!deletion.ok() && deletion_.ok()) {
    LogWarning("cannot delete what is no longer needed cause={}", Message(deletion));
  }
  deletion_ = deletion;
}

void Shipment::Break(std::string_view cause) {
  LogWarning("the archive is damaged, so a new snapshot is taken cause={}", cause);
  broken_since_ = now();
}

void Shipment::Answer(const absl::StatusOr<admin::v1::Snapshot>& answer, bool only_begun) {
  for (Request& request : requests_) {
    if (!request.answer && request.begun == only_begun) request.answer = answer;
  }
}

absl::StatusOr<std::optional<admin::v1::Snapshot>> Shipment::TakeSnapshot(
    const std::string& request_id) {
  const auto known = std::ranges::find(requests_, request_id, &Request::id);
  if (known == requests_.end()) {
    if (requests_.size() == kRememberedRequests) requests_.pop_front();
    requests_.push_back({request_id});
    return std::nullopt;
  }
  if (!known->answer) return std::nullopt;
  if (known->answer->ok()) return **known->answer;
  absl::Status failure = known->answer->status();
  requests_.erase(known);
  return failure;
}

void Shipment::Describe(const Lag& lag, admin::v1::BackupStatus& status) const {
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
  }
  if (!review_) return;
  status.set_listed(true);
  status.mutable_earlier()->Add(review_->earlier.begin(), review_->earlier.end());
  if (!review_->fork.empty()) status.add_warnings(review_->fork);
}

}  // namespace quorate::archive
