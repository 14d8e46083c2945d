#include "member/replica/log_retention.h"

#include <algorithm>

namespace quorate::replica {
namespace {

// The worker queue also measures the disk, so no task may take long.
constexpr int kSegmentsPerRelease = 8;

}  // namespace

LogRetention::LogRetention(Context& context, wal::Wal& wal) : context_(context), wal_(wal) {
  // Until a leader says otherwise, some member may need all that was kept before the restart.
  context_.core.SetNeededFrom(LogIndex{1});
  DescribeDisk();
}

void LogRetention::Tick(std::optional<LogIndex> sending) {
  DescribeDisk();
  on_disk_.max_bytes = DiskCapacity();
  in_memory_.reset();
  backlog_ = {.capacity = context_.options.max_held_log_bytes};
  if (const raft::Leadership* leadership = context_.core.leadership()) Lead(*leadership, sending);
  const LogIndex needed = context_.core.log().needed_from();
  on_disk_.from = needed == LogIndex{} ? wal::kNoEntry : needed;
  Release();
}

void LogRetention::DescribeDisk() {
  const wal::Catalog& catalog = wal_.catalog();
  raft::DiskLog disk{.first = catalog.First()};
  if (!context_.options.prefers_snapshots()) {
    // Entries in memory may be on their way into the store.
    disk.worthwhile = catalog.FirstWithin(context_.store->bytes() + context_.core.log().bytes());
  }
  context_.core.SetOnDisk(disk);
  context_.space.kept_log_bytes = catalog.KeptBytes();
}

uint64_t LogRetention::DiskCapacity() const {
  const DiskSpace& space = context_.space;
  if (space.tight || space.full) return 0;
  const int64_t quota = context_.options.quota_bytes;
  return std::min(space.room_for_log, quota < 0 ? UINT64_MAX : static_cast<uint64_t>(quota));
}

void LogRetention::Lead(const raft::Leadership& leadership, std::optional<LogIndex> sending) {
  const raft::Log& log = context_.core.log();
  backlog_.broken = sending && *sending + 1 < log.FirstToSend(/*at_any_cost=*/true);
  LogIndex catching_up = sending && !backlog_.broken ? *sending + 1 : wal::kNoEntry;
  LogIndex needed = std::min(catching_up, log.durable() + 1);
  for (const raft::PeerView& peer : leadership.Peers()) {
    if (!peer.needs_from) continue;
    needed = std::min(needed, *peer.needs_from);
    if (peer.active) catching_up = std::min(catching_up, *peer.needs_from);
  }
  context_.core.SetNeededFrom(needed);
  if (catching_up == wal::kNoEntry) return;

  const wal::Catalog& catalog = wal_.catalog();
  if (on_disk_.max_bytes >= backlog_.capacity && catching_up >= catalog.First()) {
    backlog_.bytes = catalog.BytesFrom(catching_up);
    backlog_.capacity = on_disk_.max_bytes;
  } else {
    backlog_.bytes = log.bytes();
    if (backlog_.bytes < backlog_.capacity) in_memory_ = catching_up;
  }
}

// This stays out of the log's queue, where it would delay syncs, or wait behind a write that waits
// for this very space.
void LogRetention::Release() {
  if (releasing_ || !wal_.catalog().HasSurplus(on_disk_)) return;
  releasing_ = true;
  context_.OffloadDropIfHalted(
      WorkerQueue::kSpace,
      [&wal = wal_, retention = on_disk_] { return wal.Release(retention, kSegmentsPerRelease); },
      [this](const absl::Status& status) {
        if (!status.ok()) return context_.fail(status);
        releasing_ = false;
        DescribeDisk();
        Release();
      });
}

}  // namespace quorate::replica
