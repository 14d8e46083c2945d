#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "member/replica/context.h"
#include "member/replica/health_monitor.h"
#include "member/replica/log_retention.h"
#include "member/replica/wal_stamps.h"
#include "member/wal/wal.h"

namespace quorate::replica {

// Writes the Raft core's log to the WAL, and trims the log in memory and on disk.
//
// One write is in progress at a time. All entries that are appended meanwhile share the next write.
class WalWriter {
 public:
  // `stamps` is null if the log is in the data directory.
  WalWriter(Context& context, HealthMonitor& health, std::unique_ptr<wal::Wal> wal,
            WalStamps* stamps);

  // Starts the next write, if there is something to write and no write is in progress.
  void Save();

  // While the WAL is idle, saves the commit index and probes whether the disk still works.
  void Tick();

  // The start time of the oldest write that is still in progress.
  std::optional<Instant> waiting_since() const;

  // Forgets applied entries that no follower is likely to need, but none from `needed` on.
  void TrimMemory(std::optional<LogIndex> needed);

  // Flushes the engine once the log on disk has grown enough, and then trims old segments.
  void TrimDisk(const LogRetention& retention);

  // Only for the methods that any thread may call.
  wal::Wal& wal() const { return *wal_; }

 private:
  void AdvanceStamps();
  LogIndex TrimPoint() const;
  // Runs `work` on the WAL's worker queue, and gives `then` its duration. A failure stops the
  // member.
  void Write(absl::AnyInvocable<absl::Status()> work, absl::AnyInvocable<void(Duration)> then);

  Context& context_;
  HealthMonitor& health_;
  const std::unique_ptr<wal::Wal> wal_;
  uint64_t bytes_since_flush_;
  bool flushing_ = false;
  std::deque<Instant> under_way_;
  Instant written_at_;

  WalStamps* const stamps_;
  bool stamping_ = false;
  Instant stamping_began_;
};

}  // namespace quorate::replica
