#pragma once

#include <optional>

#include "member/replica/context.h"
#include "member/wal/wal.h"

namespace quorate::replica {

// Decides how much of the log stays for other members, and deletes the kept segments beyond that.
//
// The leader names the first entry that some member may need, and every member keeps its log on
// disk from there, because any of them may lead next. A member that is away counts until the log
// that it lacks is larger than the store. One that is catching up counts for as long as there is
// room. The log never takes more than the quota, or than the disk can spare.
//
// If the disk cannot hold the entries of a member that is catching up, the leader holds them in
// memory.
class LogRetention {
 public:
  // The log that a leader holds for the members that are catching up.
  struct Backlog {
    uint64_t bytes = 0;
    uint64_t capacity = 0;
    // Entries after a snapshot that is being sent are gone, so its receiver will need another.
    bool broken = false;
  };

  LogRetention(Context& context, wal::Wal& wal);

  // `sending` is the index of the oldest snapshot that is being sent.
  void Tick(std::optional<LogIndex> sending);

  const wal::Retention& on_disk() const { return on_disk_; }
  // The first entry that must stay in memory, if any must.
  std::optional<LogIndex> in_memory() const { return in_memory_; }
  const Backlog& backlog() const { return backlog_; }

 private:
  void DescribeDisk();
  uint64_t DiskCapacity() const;
  void Lead(const raft::Leadership& leadership, std::optional<LogIndex> sending);
  void Release();

  Context& context_;
  wal::Wal& wal_;
  wal::Retention on_disk_;
  std::optional<LogIndex> in_memory_;
  Backlog backlog_;
  bool releasing_ = false;
};

}  // namespace quorate::replica
