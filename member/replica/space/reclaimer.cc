#include "member/replica/space/reclaimer.h"

#include <algorithm>

#include "member/common/base/log.h"

namespace quorate::replica {
namespace {

// In election timeouts.
constexpr int kRetriesApart = 3;
constexpr uint64_t kSlackBytes = 1 << 20;

}  // namespace

void Reclaimer::Tick() {
  const store::History& history = context_.store->history();
  const store::Revision erased =
      std::min(history.compacted(), context_.store->backlog().NeedsAfter());
  if (history.sweeping()) return;
  if (erased > reclaimed_through_) {
    reclaimed_through_ = erased;
    context_.revocable_views.MarkOutdated();
    reclaim_due_ = true;
    retry_at_.reset();
    if (GarbageBytes() > WorthwhileBytes()) {
      context_.engine->ReclaimInBackground(LiveBytes() + WorthwhileBytes() * 3 / 4);
    }
  }
  if (context_.space.tight && context_.revocable_views.AnyOutdated() &&
      GarbageBytes() + context_.engine->TransientBytes() > WorthwhileBytes()) {
    LogWarning("cancelling slow snapshots that keep deleted data on a nearly full disk count={}",
               context_.revocable_views.RevokeOutdated());
  }
  if (pinned_ && !context_.revocable_views.AnyOutdated()) {
    pinned_ = false;
    reclaim_due_ = true;
  }
  if (!reclaim_due_ || context_.stats.reclaiming || context_.now < retry_at_.value_or(context_.now))
    return;
  const bool short_of_space = context_.space.tight || context_.space.full;
  if (short_of_space && GarbageBytes() > WorthwhileBytes()) StartReclaiming();
}

// Garbage that is spread thinly can be freed only by rewriting the live data around it. So there
// must be a good share of it, unless space is low.
uint64_t Reclaimer::WorthwhileBytes() const {
  if (context_.space.full) return 0;
  return LiveBytes() / (context_.space.tight ? 16 : 3) + kSlackBytes;
}

uint64_t Reclaimer::LiveBytes() const {
  return context_.store->bytes() + context_.store->backlog().own_bytes();
}

uint64_t Reclaimer::GarbageBytes() const {
  const uint64_t stored = context_.engine->SizeBytes();
  return stored - std::min(stored, LiveBytes());
}

uint64_t Reclaimer::ReclaimableBytes() const {
  const store::History& history = context_.store->history();
  const bool unseen =
      std::min(history.compacted(), context_.store->backlog().NeedsAfter()) > reclaimed_through_;
  const bool expected =
      unseen || (!retry_at_ && (reclaim_due_ || pinned_ || context_.stats.reclaiming));
  const uint64_t garbage = expected ? GarbageBytes() : 0;
  if (garbage <= WorthwhileBytes()) return 0;
  const double size = std::max<double>(context_.engine->SizeBytes(), 1);
  return static_cast<uint64_t>(garbage * std::min(context_.engine->DiskBytes() / size, 1.0));
}

void Reclaimer::Reclaim(Done done) {
  waiting_.push_back(std::move(done));
  if (!context_.stats.reclaiming) StartReclaiming();
}

void Reclaimer::StartReclaiming() {
  context_.stats.reclaiming = true;
  in_progress_ = std::exchange(waiting_, {});
  reclaim_due_ = false;
  pinned_ = context_.revocable_views.AnyOutdated();
  context_.OffloadDropIfHalted(
      WorkerQueue::kMaintenance,
      [&engine = *context_.engine, requested = !in_progress_.empty()] {
        return requested ? engine.Reclaim() : engine.ReclaimGarbage();
      },
      [this, start = context_.environment.clock.Now()](const absl::Status& status) {
        if (absl::IsResourceExhausted(status)) {
          if (!retry_at_)
            LogWarning("not enough free disk space to defragment, will retry cause={}",
                       Message(status));
          reclaim_due_ = true;
          retry_at_ = context_.now + kRetriesApart * context_.options.election_timeout;
        } else if (status.ok()) {
          context_.stats.reclaims.AddSeconds(context_.environment.clock.Now() - start);
          retry_at_.reset();
        } else {
          return context_.fail(status);
        }
        context_.stats.reclaiming = false;
        for (Done& done : std::exchange(in_progress_, {})) done(status);
        if (!context_.stats.reclaiming && !waiting_.empty()) StartReclaiming();
      });
}

void Reclaimer::FailAll(const absl::Status& status) {
  for (Done& done : std::exchange(in_progress_, {})) done(status);
  for (Done& done : std::exchange(waiting_, {})) done(status);
  context_.engine->StopReclaiming();
}

}  // namespace quorate::replica
