#include "member/replica/journal.h"

#include <algorithm>

namespace quorate::replica {
namespace {

// Applied entries that stay in memory however few they are.
constexpr uint64_t kTailBytes = 8 << 20;

}  // namespace

Journal::Journal(Context& context, std::unique_ptr<wal::Wal> wal)
    : context_(context), wal_(std::move(wal)), bytes_since_flush_(context.core.log().bytes()) {}

void Journal::Save() {
  // Only a flush lets the log be trimmed. The next one starts within a tick of the last one's end.
  if (context_.space.cramped && bytes_since_flush_ >= 2 * context_.options.log_segment_bytes)
    return;
  std::optional<api::LogWrite> write = context_.core.TakeWrite();
  if (!write) return;
  for (const api::Entry& entry : write->entries()) bytes_since_flush_ += raft::EntryBytes(entry);
  context_.Offload(
      Lane::kLog,
      [this, write = *std::move(write)]() -> absl::StatusOr<Duration> {
        const Instant start = context_.environment.clock.Now();
        QUORATE_RETURN_IF_ERROR(wal_->Append(write));
        return context_.environment.clock.Now() - start;
      },
      [this](const absl::StatusOr<Duration>& took) {
        if (!took.ok()) return context_.fail(took.status());
        context_.stats.log_syncs.Add(*took);
        context_.core.OnWritten();
      });
}

LogIndex Journal::TrimPoint() const {
  const raft::Log& log = context_.core.log();
  LogIndex point = context_.applied();
  uint64_t bytes = 0;
  for (uint64_t kept = 0; kept < context_.options.snapshot_count / 2; ++kept, point = point - 1) {
    if (point == log.base().index || bytes >= kTailBytes) break;
    bytes += raft::EntryBytes(log.At(point));
  }
  return point;
}

void Journal::TrimMemory(std::optional<LogIndex> sending) {
  const raft::Log& log = context_.core.log();
  const uint64_t applied = context_.applied() - log.base().index;
  if (applied < context_.options.snapshot_count && log.bytes() < 2 * kTailBytes) return;
  LogIndex point = TrimPoint();
  const raft::Leadership* leadership = context_.core.leadership();
  if (leadership != nullptr && log.bytes() < context_.options.max_held_log_bytes) {
    point = std::min(point, sending.value_or(point));
    for (const raft::PeerView& peer : leadership->Peers()) {
      if (peer.active && !peer.needs_snapshot) point = std::min(point, peer.stored);
    }
  }
  context_.core.TrimThrough(point);
}

void Journal::TrimDisk() {
  const uint64_t segment = context_.options.log_segment_bytes;
  if (flushing_ || bytes_since_flush_ < (context_.space.full ? segment / 4 : 2 * segment)) return;
  flushing_ = true;
  bytes_since_flush_ = 0;
  const auto finish = [this](const absl::Status& status) {
    flushing_ = false;
    if (!status.ok()) context_.fail(status);
  };
  context_.Offload(
      Lane::kState, [this] { return context_.engine->Flush(); },
      [this, finish, flushed = context_.applied()](const absl::Status& status) {
        if (!status.ok()) return finish(status);
        context_.Offload(
            Lane::kLog, [this, flushed] { return wal_->TrimThrough(flushed); }, finish);
      });
}

}  // namespace quorate::replica
