#include "member/replica/leader/compactor.h"

#include <algorithm>

#include "member/common/base/log.h"

namespace quorate::replica {
namespace {

constexpr Duration kLongestPeriod = std::chrono::hours(1);
constexpr Duration kRevisionPeriod = std::chrono::minutes(5);
constexpr int kSamplesPerPeriod = 10;
// In election timeouts.
constexpr int kRetriesApart = 3;
constexpr uint64_t kSlackBytes = 1 << 20;

}  // namespace

void Compactor::Tick() {
  const store::History& history = context_.store->history();
  const AutoCompaction& policy = context_.options.auto_compaction;
  if (policy.keep_time > Duration::zero()) {
    Compact(PeriodicTarget(policy.keep_time), std::min(policy.keep_time, kLongestPeriod));
  } else if (policy.keep_revisions > 0) {
    Compact(history.revision() - policy.keep_revisions, kRevisionPeriod);
  }
  FollowCompactions();
}

void Compactor::FollowCompactions() {
  const store::History& history = context_.store->history();
  const store::Revision erased =
      std::min(history.compacted(), context_.store->backlog().NeedsAfter());
  if (history.sweeping()) return;
  if (erased > reclaimed_through_) {
    reclaimed_through_ = erased;
    context_.long_views.Outdate();
    owed_ = true;
    retry_at_.reset();
  }
  if (context_.space.tight && context_.long_views.AnyOutdated() &&
      GarbageBytes() + context_.engine->TransientBytes() > WorthwhileBytes()) {
    LogWarning("the disk needs the room that slow snapshots keep in use, ending them count={}",
               context_.long_views.RevokeOutdated());
  }
  if (pinned_ && !context_.long_views.AnyOutdated()) {
    pinned_ = false;
    owed_ = true;
  }
  if (!owed_ || context_.stats.reclaiming || context_.now < retry_at_.value_or(context_.now))
    return;
  if (GarbageBytes() > WorthwhileBytes()) Reclaim([](const absl::Status&) {});
}

// Reclaiming rewrites all that is left, so it must win a good part of that unless room is scarce.
uint64_t Compactor::WorthwhileBytes() const {
  if (context_.space.full) return 0;
  return context_.store->bytes() / (context_.space.tight ? 16 : 3) + kSlackBytes;
}

uint64_t Compactor::GarbageBytes() const {
  const uint64_t stored = context_.engine->SizeBytes();
  return stored - std::min(stored, context_.store->bytes());
}

uint64_t Compactor::ReclaimableBytes() const {
  const store::History& history = context_.store->history();
  const bool unseen =
      std::min(history.compacted(), context_.store->backlog().NeedsAfter()) > reclaimed_through_;
  const bool expected = unseen || (!retry_at_ && (owed_ || pinned_ || context_.stats.reclaiming));
  const uint64_t garbage = expected ? GarbageBytes() : 0;
  return garbage > WorthwhileBytes() ? garbage : 0;
}

// Every member takes samples, so that a new leader carries on where the old one stopped.
store::Revision Compactor::PeriodicTarget(Duration retention) {
  const Duration spacing = std::min(retention, kLongestPeriod) / kSamplesPerPeriod;
  if (samples_.empty() || context_.now >= samples_.back().first + spacing) {
    samples_.emplace_back(context_.now, context_.store->history().revision());
  }
  const Instant horizon = context_.now - retention;
  while (samples_.size() > 1 && samples_[1].first <= horizon) samples_.pop_front();
  return samples_.front().first <= horizon ? samples_.front().second : 0;
}

void Compactor::Compact(store::Revision revision, Duration pause) {
  if (context_.core.leadership() == nullptr || context_.now < next_compaction_) return;
  if (!context_.store->read_only().empty()) return;
  if (revision <= std::max<store::Revision>(context_.store->history().compacted(), 1)) return;
  next_compaction_ = context_.now + pause;
  LogInfo("compacting history revision={}", revision);
  api::Command command = OwnCommand();
  command.mutable_compact()->set_revision(revision);
  proposals_.Add(std::move(command), [](const auto&) {});
}

void Compactor::Reclaim(Done done) {
  waiting_.push_back(std::move(done));
  StartReclaiming();
}

void Compactor::StartReclaiming() {
  if (context_.stats.reclaiming || waiting_.empty()) return;
  context_.stats.reclaiming = true;
  being_served_ = std::exchange(waiting_, {});
  owed_ = false;
  pinned_ = context_.long_views.AnyOutdated();
  context_.Offload(
      WorkerQueue::kMaintenance, [this] { return context_.engine->Reclaim(); },
      [this](const absl::Status& status) {
        if (absl::IsResourceExhausted(status)) {
          if (!retry_at_) LogWarning("reclaiming must wait for room cause={}", Message(status));
          owed_ = true;
          retry_at_ = context_.now + kRetriesApart * context_.options.election_timeout;
        } else if (status.ok()) {
          retry_at_.reset();
        } else {
          return context_.fail(status);
        }
        context_.stats.reclaiming = false;
        for (Done& done : std::exchange(being_served_, {})) done(status);
        StartReclaiming();
      });
}

void Compactor::FailAll(const absl::Status& status) {
  for (Done& done : std::exchange(being_served_, {})) done(status);
  for (Done& done : std::exchange(waiting_, {})) done(status);
  context_.engine->StopReclaiming();
}

}  // namespace quorate::replica
