#include "member/archive/shipment.h"

#include <algorithm>

#include "member/archive/catalog.h"
#include "member/archive/frames.h"
#include "member/base/log.h"
#include "member/objects/sealed.h"
#include "member/replica/replica.h"

namespace quorate::archive {
namespace {

using namespace std::chrono_literals;

// Each run of changes is two requests that the store charges for, and one more object to list.
constexpr Duration kChangesInterval = 2s;
constexpr Duration kRetryPause = 2s;
constexpr Duration kSurveyInterval = 1min;
constexpr Duration kReviewInterval = 1h;
// One large entry can take the backlog past its cap, and a store that works should get to take it.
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

// Where the archive ends.
struct Shipment::Survey {
  std::string secret;
  std::optional<Item> cursor;
  std::optional<Item> last_snapshot;
  bool diverged = false;

  // `known` is set if the archive's secret has opened the end of the line, and its head is right.
  static absl::StatusOr<Survey> Take(Archive archive, std::string secret, const Moment& moment,
                                     bool known) {
    known = known && secret == archive.secret;
    archive.secret = secret;
    const uint64_t released = moment.mark.released().index();
    QUORATE_ASSIGN_OR_RETURN(const Contents contents,
                             ListContents(*archive.bucket, moment.mark.timeline(), released));
    Survey survey{std::move(secret), contents.ResumeAfter(moment.mark)};
    if (!contents.snapshots.empty()) survey.last_snapshot = contents.snapshots.back();
    if (const Item* furthest = contents.Furthest(); furthest && furthest->index() >= released) {
      QUORATE_ASSIGN_OR_RETURN(const bool own, HasPassedThrough(moment, furthest->point));
      survey.diverged = !own;
    }
    if (known || survey.diverged || !survey.cursor) return survey;
    // A restore has one key, so a new key needs a new snapshot.
    QUORATE_ASSIGN_OR_RETURN(const bool opens, Opens(archive, *survey.cursor));
    if (opens) QUORATE_RETURN_IF_ERROR(WriteHead(*archive.bucket, moment.mark, survey.cursor->key));
    if (!opens) survey.cursor.reset();
    return survey;
  }
};

// What the whole line holds, once what has expired is deleted.
struct Shipment::Review {
  std::vector<admin::v1::Window> windows;
  // Why that could not be deleted.
  absl::Status deletion;

  static absl::StatusOr<Review> Take(objects::Bucket& bucket, const std::string& line,
                                     uint64_t horizon_ms) {
    QUORATE_ASSIGN_OR_RETURN(Contents contents, ListContents(bucket, line));
    std::vector<std::string> expired = contents.Expired(horizon_ms);
    const absl::Status deletion = expired.empty() ? absl::OkStatus() : bucket.Delete(expired);
    std::ranges::sort(expired);
    std::erase_if(contents.snapshots,
                  [&](const Item& item) { return std::ranges::binary_search(expired, item.key); });
    return Review{contents.Windows(), deletion};
  }
};

Shipment::Shipment(replica::Replica& replica, const Settings& settings,
                   std::shared_ptr<objects::Bucket> bucket)
    : replica_(replica),
      settings_(settings),
      archive_{std::move(bucket)},
      term_(replica.core().term()),
      line_(mark().timeline()) {}

const api::ArchiveMark& Shipment::mark() const { return replica_.store().backlog().mark(); }
Instant Shipment::now() const { return replica_.environment().clock.Now(); }

uint64_t Shipment::wall_ms() const { return UnixMilliseconds(replica_.environment().clock.Wall()); }

Moment Shipment::Freeze() const {
  return {replica_.LongView(), mark(), replica_.store().history().compacted()};
}

bool Shipment::IsCurrent() const {
  return replica_.core().term() == term_ && mark().keeping() && mark().timeline() == line_;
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
void Shipment::Run(Job& job, Lane lane, Work work, Take take) {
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
  if (surveyed_ && shipped() == nullptr && broken_since_ms_ == 0) broken_since_ms_ = wall_ms();
  if (!shipping_.running && now() >= shipping_.next) {
    // While a first snapshot is on its way, a survey would only say that one is needed.
    if (!awaited_ && (!surveyed_ || now() >= next_survey_)) {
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
  const bool whole = shipped() != nullptr && last_snapshot_ && broken_since_ms_ == 0 &&
                     shipped()->index() >= last_snapshot_->index();
  if (whole && now() >= next_review_) return StartReview();
  if (IsSnapshotDue()) StartSnapshot();
}

void Shipment::StartSurvey() {
  surveying_ = true;
  Moment moment = Freeze();
  // Its release may still be on its way, and what came before a first snapshot does not lead to it.
  if (shipped() != nullptr) *moment.mark.mutable_released() = *shipped();
  Run(
      shipping_, Lane::kShipping,
      [archive = archive_, moment = std::move(moment), known = surveyed_ && shipped() != nullptr,
       &disk = replica_.environment().disk,
       &path = settings_.encryption_key_file]() -> absl::StatusOr<Survey> {
        QUORATE_ASSIGN_OR_RETURN(std::string secret, objects::ReadKey(disk, path));
        return Survey::Take(archive, std::move(secret), moment, known);
      },
      [this](absl::StatusOr<Survey> survey) {
        surveying_ = surveyed_ = false;
        if (survey.ok()) return OnSurvey(*std::move(survey));
        Answer(survey.status(), /*only_begun=*/false);
      });
}

void Shipment::OnSurvey(Survey survey) {
  if (survey.diverged) {
    // A leader that was replaced without knowing it sees the same, in its successor's work.
    shipping_.next = now() + kRetryPause;
    return replica_.Barrier([this, alive = shared_from_this()](const absl::Status& status) {
      diverged_ = status.ok() && IsCurrent();
      if (diverged_) LogWarning("the archive holds another history, so a new line begins");
    });
  }
  surveyed_ = true;
  next_survey_ = now() + kSurveyInterval;
  archive_.secret = std::move(survey.secret);
  cursor_ = std::move(survey.cursor);
  // One may have arrived since the listing.
  if (!last_snapshot_ || !survey.last_snapshot ||
      survey.last_snapshot->taken_ms > last_snapshot_->taken_ms) {
    last_snapshot_ = std::move(survey.last_snapshot);
  }
  if (!last_snapshot_) windows_.clear();
  if (shipped() != nullptr && !windows_.empty()) *windows_.back().mutable_last() = *shipped();
}

void Shipment::StartChanges() {
  shipping_.next = now() + kChangesInterval;
  Run(
      shipping_, Lane::kShipping,
      [archive = archive_, moment = Freeze(), after = cursor_->point] {
        return UploadChanges(archive, moment, after);
      },
      [this, after = cursor_->key, head = mark().head().index()](absl::StatusOr<Item> item) {
        // The object may have arrived all the same.
        if (!item.ok()) surveyed_ = false;
        if (!item.ok() || !cursor_ || cursor_->key != after) return;
        cursor_ = *std::move(item);
        if (!windows_.empty()) *windows_.back().mutable_last() = cursor_->point;
        if (cursor_->index() < head) shipping_.next = now();
      });
}

bool Shipment::IsSnapshotDue() const {
  if (broken_since_ms_ != 0 || shipped() == nullptr || !last_snapshot_) return true;
  const WallTime last{std::chrono::milliseconds(last_snapshot_->taken_ms)};
  return settings_.schedule.Next(last) <= replica_.environment().clock.Wall() ||
         std::ranges::any_of(requests_, [](const Request& request) { return !request.answer; });
}

void Shipment::StartSnapshot() {
  for (Request& request : requests_) request.begun = true;
  const Item item = SnapshotItem(line_, mark().head(), wall_ms(), /*first=*/shipped() == nullptr);
  if (item.first) awaited_ = item.point;
  Run(
      archiving_, Lane::kArchiving,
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
        broken_since_ms_ = 0;
        if (!item.first) return;
        cursor_ = item;
        admin::v1::Window& window = windows_.emplace_back();
        *window.mutable_first() = *window.mutable_last() = item.point;
      });
}

void Shipment::StartReview() {
  const uint64_t retention_ms = std::min<uint64_t>(Milliseconds(settings_.retention), wall_ms());
  Run(
      archiving_, Lane::kArchiving,
      [bucket = archive_.bucket, line = line_, horizon_ms = wall_ms() - retention_ms] {
        return Review::Take(*bucket, line, horizon_ms);
      },
      [this, before = shipped()->index()](absl::StatusOr<Review> review) {
        if (review.ok()) return OnReview(*std::move(review), before);
        // A snapshot that is due gets its turn first.
        next_review_ = archiving_.next + kRetryPause;
      });
}

void Shipment::OnReview(Review review, uint64_t shipped_before) {
  next_review_ = now() + kReviewInterval;
  windows_ = std::move(review.windows);
  if (!review.deletion.ok()) {
    LogWarning("cannot delete what has expired cause={}", Message(review.deletion));
    archiving_.outcome = review.deletion;
  }
  if (windows_.empty() || windows_.back().last().index() < shipped_before) {
    LogWarning("objects of the archive have gone, so a new snapshot is taken");
    broken_since_ms_ = wall_ms();
  } else if (shipped() != nullptr) {
    *windows_.back().mutable_last() = *shipped();
  }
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

// Since when the archive has lacked something. Zero if it lacks nothing.
uint64_t Shipment::BehindSince() const {
  const store::Backlog& backlog = replica_.store().backlog();
  uint64_t since = 0;
  if (shipped() != nullptr || Same(mark().shipped(), mark().released())) {
    const Point& reached = shipped() != nullptr ? *shipped() : mark().shipped();
    since = backlog.FirstTimeAfter(reached.index()).value_or(0);
  } else {
    since = (mark().has_shipped() ? mark().shipped() : mark().released()).time_ms();
  }
  return since == 0 || broken_since_ms_ == 0 ? since + broken_since_ms_
                                             : std::min(since, broken_since_ms_);
}

void Shipment::Describe(admin::v1::BackupStatus& status) const {
  if (const uint64_t since = BehindSince(); since != 0) {
    status.set_behind_ms(wall_ms() > since ? wall_ms() - since : 1);
  }
  const absl::Status& outcome = shipping_.outcome.ok() ? archiving_.outcome : shipping_.outcome;
  status.set_error(std::string(Message(outcome.ok() && IsCorrupt() ? Corrupt() : outcome)));
  status.mutable_line()->set_name(line_);
  status.mutable_line()->set_family(mark().family());
  status.mutable_line()->mutable_windows()->Add(windows_.begin(), windows_.end());
  if (last_snapshot_) status.set_snapshot_time_ms(last_snapshot_->taken_ms);
}

}  // namespace quorate::archive
