#pragma once

#include <cstdint>
#include <limits>

namespace quorate::replica {

// How this member's disk stands, as SpaceKeeper last found it.
struct DiskSpace {
  // There is no room beyond the reserve, and nothing that this member could free by itself.
  bool full = false;
  // There is so little that whatever can be freed should be.
  bool tight = false;
  // There is too little for the log to run far ahead of the engine's flushes.
  bool limits_wal = false;
  // As the leader, it appends no larger command, and only this much in one write of the log.
  uint64_t largest_command = std::numeric_limits<uint64_t>::max();
  uint64_t largest_write = std::numeric_limits<uint64_t>::max();
  // It takes no request that deletes keys of more bytes than this.
  uint64_t largest_delete = std::numeric_limits<uint64_t>::max();
};

}  // namespace quorate::replica
