#pragma once

#include <cstdint>
#include <limits>

namespace quorate::replica {

// The free space on this member's disk, as DiskSpaceMonitor last measured it.
struct DiskSpace {
  // Only the reserve is left, and the member cannot free any space automatically.
  bool full = false;
  // Space is so low that everything that can be freed should be freed.
  bool tight = false;
  // Space is too low to let the WAL grow far ahead of the engine's flushes.
  bool limits_wal = false;
  // The log that is kept only for other members, and the most that the disk can spare for the log.
  uint64_t kept_log_bytes = 0;
  uint64_t room_for_log = std::numeric_limits<uint64_t>::max();
  // A leader appends no larger command, and no more bytes in one WAL write.
  uint64_t largest_command = std::numeric_limits<uint64_t>::max();
  uint64_t largest_write = std::numeric_limits<uint64_t>::max();
  // The member rejects a request that deletes keys of more bytes than this.
  uint64_t largest_delete = std::numeric_limits<uint64_t>::max();
};

}  // namespace quorate::replica
