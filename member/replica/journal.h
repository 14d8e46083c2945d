#pragma once

#include <memory>
#include <optional>

#include "member/replica/context.h"
#include "member/wal/wal.h"

namespace quorate::replica {

// Makes the core's log durable, and keeps it from growing without bound.
//
// One write is on its way at a time. All that is appended meanwhile shares the next one.
class Journal {
 public:
  Journal(Context& context, std::unique_ptr<wal::Wal> wal);

  // Starts the next write, if there is something to write and none is under way.
  void Save();

  // Forgets applied entries that no follower is likely to need. `sending` is the oldest snapshot
  // that is on its way to one, which will need the entries after it.
  void TrimMemory(std::optional<LogIndex> sending);

  // Flushes the engine once the log on disk has grown enough, and then deletes old segments.
  void TrimDisk();

 private:
  LogIndex TrimPoint() const;

  Context& context_;
  const std::unique_ptr<wal::Wal> wal_;
  uint64_t bytes_since_flush_;
  bool flushing_ = false;
};

}  // namespace quorate::replica
