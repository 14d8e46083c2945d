#include "member/backup/archive/writing/shipper.h"

#include <algorithm>

#include "member/backup/archive/restored_data.h"
#include "member/backup/archive/writing/final_upload.h"
#include "member/backup/bucket/framed_object.h"
#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"

namespace quorate::archive {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 250ms;
// Members that start together agree on their format within moments. A timeline that started before
// that would have to be replaced immediately.
constexpr Duration kFormatWait = 5s;
constexpr Duration kShortestHeartbeat = 3s;
// The standby of an idle primary's archive lags by up to 30 s.
constexpr Duration kLongestLagForHeartbeats = 60s;
// Kubernetes kills a pod 30 seconds after it asked it to stop.
constexpr Duration kStopTimeout = 20s;
constexpr Duration kStopTimeoutInOutage = 2s;

bool HasTimelineFormat(const replica::Replica& replica) { return replica.store().format() >= 2; }

// An idle old cluster must stop writing while it is being replaced, or it would count as a fork.
bool TakesHeartbeats(const replica::Replica& replica) {
  const store::Store& store = replica.store();
  return MarkOf(replica).keeping() && WriterOf(MarkOf(replica)) != 0 && store.read_only().empty() &&
         !store.alarms().Has(etcdserverpb::CORRUPT);
}

api::MarkArchive Heartbeat() {
  api::MarkArchive command;
  command.set_heartbeat(true);
  return command;
}

}  // namespace

const api::ArchiveMark& MarkOf(const replica::Replica& replica) {
  return replica.store().backlog().mark();
}

Shipper::Shipper(host::Host& host, std::optional<Settings> settings,
                 std::shared_ptr<bucket::Bucket> bucket)
    : host_(host), settings_(std::move(settings)), bucket_(std::move(bucket)) {
  host_.environment().executor.After(kTick, [this] { Tick(); });
}

Instant Shipper::now() const { return host_.environment().clock.Now(); }

// Null until the leader has applied an entry of its own term. Only then does it hold everything
// that earlier leaders uploaded. Also null while a standby's copy is incomplete.
replica::Replica* Shipper::Leading() const {
  if (host_.state() != host::Host::State::kServing || host_.leader() != host_.member_id()) {
    return nullptr;
  }
  replica::Replica* replica = *host_.replica();
  if (replica->store().following().copying()) return nullptr;
  return Term{replica->store().applied().term()} == replica->core().term() ? replica : nullptr;
}

bool Shipper::IsCurrent(const TimelineUploader* uploader) const {
  return uploader != nullptr && Leading() != nullptr && uploader->IsCurrent();
}

void Shipper::Tick() {
  if (stopping_) return;
  host_.environment().executor.After(kTick, [this] { Tick(); });
  if (host_.state() == host::Host::State::kServing) Observe(*host_.data());
  if (!IsCurrent(uploader_.get())) uploader_.reset();
  replica::Replica* replica = Leading();
  if (replica == nullptr || marking_) return;

  std::optional<api::MarkArchive> command = SetupCommand(*replica);
  if (!command && MarkOf(*replica).keeping()) command = Ship(*replica);
  if (command) Mark(*replica, *std::move(command));
}

// Followers do this too, so that a change of leader neither resets the lag nor needs a new writer.
void Shipper::Observe(const replica::Replica& replica) {
  const api::ArchiveMark& mark = MarkOf(replica);
  if (seen_ &&
      (seen_->shipped().index() != mark.shipped().index() || WriterOf(*seen_) != WriterOf(mark))) {
    knows_writer_ = true;
  }
  if (!seen_ || seen_->head().index() != mark.head().index()) head_moved_at_ = now();
  if (!seen_ || seen_->head().revision() != mark.head().revision()) revision_moved_at_ = now();

  // For changes from before this process started, only the wall-clock time is known.
  Duration waited{};
  if (const auto first_ms = replica.store().backlog().FirstTimeAfter(mark.shipped().index());
      first_ms && !seen_) {
    const WallTime first{std::chrono::milliseconds(*first_ms)};
    waited = std::max(host_.environment().clock.Wall() - first, waited);
  }
  lag_.Note(mark.head().index(), now() - waited);
  lag_.Drop(mark.keeping() ? mark.shipped().index() : mark.head().index());
  seen_ = mark;
}

// The command that must be applied before this leader uploads, or that turns backup off, if any.
std::optional<api::MarkArchive> Shipper::SetupCommand(const replica::Replica& replica) {
  const api::ArchiveMark& mark = MarkOf(replica);
  api::MarkArchive command;
  if (!settings_) {
    command.set_stop(true);
    return mark.keeping() ? std::optional(command) : std::nullopt;
  }
  if (mark.timeline().empty()) {
    if (!first_led_at_) first_led_at_ = now();
    const bool waits = !HasTimelineFormat(replica) && now() < *first_led_at_ + kFormatWait;
    return waits && !stopping_ ? std::nullopt : std::optional(NewTimeline(replica));
  }
  const bool has_writer = WriterOf(mark) != 0;
  // A new writer's first heartbeat would make a cluster that is being replaced count as a fork.
  const bool stands_still =
      !replica.store().read_only().empty() && SamePoint(mark.shipped(), mark.head());
  if (mark.keeping() && (knows_writer_ || !has_writer || stands_still)) return std::nullopt;
  if (mark.keeping()) {
    command = Heartbeat();
  } else {
    LogInfo("backing up again location={}", bucket_->Describe(mark.timeline()));
    command.set_start(mark.timeline());
  }
  if (has_writer) command.set_writer(Writer(mark));
  return command;
}

api::MarkArchive Shipper::NewTimeline(const replica::Replica& replica) {
  replica::Environment& environment = host_.environment();
  api::MarkArchive command;
  command.set_start(
      NewTimelineName(environment.clock.Wall(), host_.cluster_id(), environment.random.Next()));
  if (HasTimelineFormat(replica)) command.set_writer(Writer(MarkOf(replica)));
  LogInfo("starting to back up location={}", bucket_->Describe(command.start()));
  return command;
}

uint64_t Shipper::Writer(const api::ArchiveMark& mark) {
  if (knows_writer_ && WriterOf(mark) != 0) return WriterOf(mark);
  return host_.environment().random.Next() | 1;
}

std::optional<api::MarkArchive> Shipper::Ship(replica::Replica& replica) {
  if (!uploader_) uploader_ = std::make_shared<TimelineUploader>(replica, *settings_, bucket_);
  // Leave format 1 only after a check, which shows whether the timeline's end is this cluster's.
  const bool format_outdated =
      uploader_->checked() && WriterOf(MarkOf(replica)) == 0 && HasTimelineFormat(replica);
  const bool leaves = uploader_->forked() || format_outdated;
  if (!leaves) uploader_->Advance();
  if (uploader_->starting_afresh()) ++breaks_;
  if (std::optional<api::MarkArchive::Release> release = uploader_->Releasable()) {
    api::MarkArchive command;
    *command.mutable_release() = *std::move(release);
    return command;
  }
  if (leaves) {
    api::MarkArchive command = NewTimeline(replica);
    command.set_forked(uploader_->forked() && HasTimelineFormat(replica));
    return command;
  }
  return IsHeartbeatDue(replica) ? std::optional(Heartbeat()) : std::nullopt;
}

// Heartbeats become rarer while the cluster is idle, because the bucket charges for each. In an
// outage, one heartbeat is enough to show the lag.
bool Shipper::IsHeartbeatDue(const replica::Replica& replica) const {
  const api::ArchiveMark& mark = MarkOf(replica);
  const Duration interval =
      std::clamp<Duration>((now() - revision_moved_at_) / 16, kShortestHeartbeat,
                           std::chrono::milliseconds(kLongestHeartbeatMs));
  // While a standby is behind, it cannot say that nothing has happened.
  const bool lags =
      replica.store().following().standby() &&
      std::chrono::milliseconds(replica.store().following().state().report().lag_ms()) >
          kLongestLagForHeartbeats;
  return TakesHeartbeats(replica) && !lags && mark.released().index() == mark.head().index() &&
         now() >= head_moved_at_ + interval;
}

void Shipper::Mark(replica::Replica& replica, api::MarkArchive mark) {
  const bool names_writer = mark.writer() != 0;
  api::Command command = replica::OwnCommand();
  *command.mutable_mark_archive() = std::move(mark);
  marking_ = true;
  replica.Propose(std::move(command), [this, names_writer](const auto& result) {
    marking_ = false;
    if (names_writer && result.ok()) knows_writer_ = true;
  });
}

void Shipper::BeginStop() {
  stopping_ = true;
  if (!settings_ || host_.state() != host::Host::State::kServing) return;
  if (host_.leader() != host_.member_id() && host_.leader() != MemberId{}) return;
  const bool failing = IsCurrent(uploader_.get()) && uploader_->failing();
  stop_timeout_ = failing ? kStopTimeoutInOutage : kStopTimeout;
  replica::Replica* replica = Leading();
  if (replica == nullptr) return;
  // A last heartbeat, if it still commits, makes the archive cover the time up to the stop.
  if (std::optional<api::MarkArchive> setup = marking_ ? std::nullopt : SetupCommand(*replica)) {
    Mark(*replica, *std::move(setup));
  } else if (knows_writer_ && TakesHeartbeats(*replica)) {
    Mark(*replica, Heartbeat());
  }
}

// The other members may be stopping too, so a leader does not rely on its successor. If both
// upload, their objects overlap, which does no harm.
void Shipper::FinishStop(Task done) {
  const replica::Replica* replica = host_.data();
  if (stop_timeout_ == Duration{} || replica == nullptr) return done();
  const api::ArchiveMark& mark = MarkOf(*replica);
  const bool may_write = knows_writer_ || WriterOf(mark) == 0;
  if (!mark.keeping() || !may_write || SamePoint(mark.shipped(), mark.head())) return done();
  stopped_ = std::move(done);
  host_.environment().executor.After(
      stop_timeout_, [this] { EndStop(absl::DeadlineExceededError("the upload timed out")); });
  ShipLast(WorkerQueue::kShipping, std::nullopt);
}

// Each worker queue first finishes its current job, which may be the snapshot that is needed.
void Shipper::ShipLast(WorkerQueue queue, std::optional<uint64_t> snapshot_ms) {
  replica::Environment& environment = host_.environment();
  const store::Store& store = host_.data()->store();
  Offload(
      environment.executor, queue,
      [this, &environment, snapshot_ms,
       frozen = FrozenStore{store.View(), store.backlog().mark(),
                            store.history().compacted()}]() -> absl::StatusOr<bool> {
        QUORATE_ASSIGN_OR_RETURN(std::string secret,
                                 bucket::ReadKey(environment.disk, settings_->encryption_key_file));
        return UploadRemaining({bucket_, std::move(secret)}, frozen, snapshot_ms);
      },
      [this, &environment, &store](const absl::StatusOr<bool>& shipped) {
        if (shipped.value_or(true) || !stopped_) return EndStop(shipped.status());
        if (store.alarms().Has(etcdserverpb::CORRUPT)) return EndStop(errors::Corrupt());
        ShipLast(WorkerQueue::kArchiving, UnixMilliseconds(environment.clock.Wall()));
      });
}

void Shipper::EndStop(const absl::Status& outcome) {
  if (!stopped_) return;
  const api::ArchiveMark& mark = MarkOf(*host_.data());
  if (outcome.ok()) {
    LogInfo("the archive has all changes revision={}", mark.head().revision());
  } else {
    LogWarning(
        "the last changes are only on the members' disks, so keep the disks until a member has "
        "uploaded the changes shipped={} revision={} cause={}",
        mark.shipped().revision(), mark.head().revision(), Message(outcome));
  }
  std::exchange(stopped_, nullptr)();
}

admin::v1::BackupStatus Shipper::Status() const {
  admin::v1::BackupStatus status;
  status.set_configured(settings_.has_value());
  status.set_location(Location());
  const replica::Replica* replica = host_.data();
  if (replica == nullptr) return status;
  const api::ArchiveMark& mark = MarkOf(*replica);
  if (mark.has_shipped()) *status.mutable_shipped() = mark.shipped();
  if (WriterOf(mark) != 0 || !mark.ancestors().empty()) {
    *status.mutable_ancestry() = AncestryOf(mark);
  }
  if (IsCurrent(uploader_.get())) {
    // A change since the last tick also counts as lag.
    LagTracker lag = lag_;
    lag.Note(mark.head().index(), now());
    uploader_->Describe(lag, status);
    status.mutable_line()->set_cluster_id(Raw(host_.cluster_id()));
  }
  return status;
}

absl::StatusOr<std::optional<admin::v1::Snapshot>> Shipper::TakeSnapshot(
    const std::string& request_id) {
  if (!settings_) {
    return absl::FailedPreconditionError(
        "this member was started without --backup-url or --backup-s3-bucket");
  }
  if (host_.leader() != host_.member_id()) return errors::NotLeader();
  if (!IsCurrent(uploader_.get())) return std::nullopt;
  return uploader_->TakeSnapshot(request_id);
}

}  // namespace quorate::archive
