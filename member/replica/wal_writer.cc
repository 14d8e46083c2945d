#include "member/replica/wal_writer.h"

#include <algorithm>

#include "member/common/base/check.h"

namespace quorate::replica {
namespace {

constexpr int kProbesPerStallTimeout = 3;

}  // namespace

WalWriter::WalWriter(Context& context, HealthMonitor& health, std::unique_ptr<wal::Wal> wal,
                     WalStamps* stamps)
    : context_(context),
      health_(health),
      wal_(std::move(wal)),
      bytes_since_flush_(context.core.log().bytes()),
      stamps_(stamps) {}

std::optional<Instant> WalWriter::waiting_since() const {
  if (under_way_.empty()) return stamping_ ? std::optional(stamping_began_) : std::nullopt;
  return stamping_ ? std::min(stamping_began_, under_way_.front()) : under_way_.front();
}

void WalWriter::Write(absl::AnyInvocable<absl::Status()> work,
                      absl::AnyInvocable<void(Duration)> then) {
  under_way_.push_back(context_.now);
  context_.OffloadDropIfHalted(
      WorkerQueue::kLog,
      [&clock = context_.environment.clock,
       work = std::move(work)]() mutable -> absl::StatusOr<Duration> {
        const Instant start = clock.Now();
        QUORATE_RETURN_IF_ERROR(work());
        return clock.Now() - start;
      },
      [this, then = std::move(then)](const absl::StatusOr<Duration>& took) mutable {
        if (!took.ok()) return context_.fail(took.status());
        under_way_.pop_front();
        written_at_ = context_.now;
        health_.OnLogWritten(*took);
        then(*took);
      });
}

void WalWriter::Save() {
  // The WAL can be trimmed only after a flush. The next flush starts within a tick after the last.
  if (context_.space.limits_wal && bytes_since_flush_ >= 2 * context_.options.log_segment_bytes)
    return;
  std::optional<api::LogWrite> write = context_.core.TakeWrite();
  if (!write) return;
  for (const api::Entry& entry : write->entries()) bytes_since_flush_ += raft::EntryBytes(entry);
  context_.stats.log_bytes += write->ByteSizeLong();
  Write([this, write = *std::move(write)] { return wal_->Append(write); },
        [this](Duration took) {
          context_.stats.log_syncs.AddSeconds(took);
          context_.core.OnWritten();
        });
}

// Forks are detected by comparing committed entries, so the commit index must survive a restart.
void WalWriter::Tick() {
  AdvanceStamps();
  const Duration idle = context_.now - written_at_;
  if (!under_way_.empty() || idle < context_.options.tick_interval()) return;
  context_.core.SaveCommit();
  if (idle < context_.options.stall_timeout() / kProbesPerStallTimeout && !health_.stalled())
    return;
  Write([this] { return wal_->Probe(); }, [](Duration) {});
}

// This is also the probe of the data directory's disk, which no write to the log touches. It stays
// out of the log's queue, so that a busy data disk does not delay commits.
void WalWriter::AdvanceStamps() {
  const Duration pause = context_.options.stall_timeout() / kProbesPerStallTimeout;
  if (stamps_ == nullptr || stamping_ || context_.now < stamping_began_ + pause) return;
  stamping_ = true;
  stamping_began_ = context_.now;
  context_.OffloadDropIfHalted(
      WorkerQueue::kSpace, [stamps = stamps_] { return stamps->Advance(); },
      [this](const absl::Status& status) {
        stamping_ = false;
        if (!status.ok()) context_.fail(status);
      });
}

LogIndex WalWriter::TrimPoint() const {
  const raft::Log& log = context_.core.log();
  LogIndex point = context_.applied();
  uint64_t bytes = 0;
  for (uint64_t kept = 0; kept < context_.options.snapshot_count / 2; ++kept, point = point - 1) {
    if (point == log.base().index || bytes >= context_.options.log_tail_bytes) break;
    bytes += raft::EntryBytes(log.At(point));
  }
  return point;
}

void WalWriter::TrimMemory(std::optional<LogIndex> needed) {
  const raft::Log& log = context_.core.log();
  const uint64_t applied = context_.applied() - log.base().index;
  const bool small = log.bytes() < 2 * context_.options.log_tail_bytes;
  if (applied < context_.options.snapshot_count && small) return;
  const LogIndex point = std::min(TrimPoint(), needed.value_or(wal::kNoEntry) - 1);
  QUORATE_CHECK(point <= context_.applied(),
                "trimming entries that are not applied: index={} applied={}", Raw(point),
                Raw(context_.applied()));
  context_.core.TrimThrough(point);
}

void WalWriter::TrimDisk(const LogRetention& retention) {
  const uint64_t segment = context_.options.log_segment_bytes;
  if (flushing_ || bytes_since_flush_ < (context_.space.full ? segment / 4 : 2 * segment)) return;
  // The WAL is trimmed to the applied index, so the flush must cover everything up to that index.
  QUORATE_CHECK(context_.store->written_index() == context_.applied(),
                "trimming the WAL past what the engine has: written={} applied={}",
                Raw(context_.store->written_index()), Raw(context_.applied()));
  flushing_ = true;
  bytes_since_flush_ = 0;
  context_.OffloadDropIfHalted(
      WorkerQueue::kState, [this] { return context_.engine->Flush(); },
      [this, &retention, flushed = context_.applied(),
       start = context_.now](const absl::Status& status) {
        if (!status.ok()) return context_.fail(status);
        context_.stats.state_flushes.AddSeconds(context_.environment.clock.Now() - start);
        QUORATE_CHECK(flushed <= context_.applied(),
                      "the state went back during a flush: flushed={} applied={}", Raw(flushed),
                      Raw(context_.applied()));
        Write([this, flushed,
               kept = retention.on_disk()] { return wal_->TrimThrough(flushed, kept); },
              [this](Duration) { flushing_ = false; });
      });
}

}  // namespace quorate::replica
