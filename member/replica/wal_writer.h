#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "member/replica/context.h"
#include "member/replica/health_monitor.h"
#include "member/wal/wal.h"

namespace quorate::replica {

// Makes the core's log durable, and keeps it from growing without bound.
//
// One write is on its way at a time. All that is appended meanwhile shares the next one.
class WalWriter {
 public:
  WalWriter(Context& context, HealthMonitor& health, std::unique_ptr<wal::Wal> wal);

  // Starts the next write, if there is something to write and none is under way.
  void Save();

  // While nothing else is written, saves the commit index and tries whether the disk still works.
  void Tick();

  // When the oldest write that is still under way was started.
  std::optional<Instant> waiting_since() const {
    return under_way_.empty() ? std::nullopt : std::optional(under_way_.front());
  }

  // Forgets applied entries that no follower is likely to need. `sending` is the oldest snapshot
  // that is on its way to one, which will need the entries after it.
  void TrimMemory(std::optional<LogIndex> sending);

  // Flushes the engine once the log on disk has grown enough, and then deletes old segments.
  void TrimDisk();

 private:
  LogIndex TrimPoint() const;
  // Runs `work` in the log's lane, and gives `then` the time that it took. A failure stops the
  // member.
  void Write(absl::AnyInvocable<absl::Status()> work, absl::AnyInvocable<void(Duration)> then);

  Context& context_;
  HealthMonitor& health_;
  const std::unique_ptr<wal::Wal> wal_;
  uint64_t bytes_since_flush_;
  bool flushing_ = false;
  std::deque<Instant> under_way_;
  Instant written_at_;
};

}  // namespace quorate::replica
