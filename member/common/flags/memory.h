// How much memory the process may use, from which a server's default sizes follow.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::flags {

// The memory that buffers and caches are sized for, for use where there is no limit. The operator
// sets it to the container's memory request. It is not a flag, because earlier versions refuse to
// start with an unknown flag.
inline constexpr char kMemoryTargetVariable[] = "QUORATE_MEMORY_TARGET_BYTES";

struct Memory {
  // More than any machine has, and small enough to compute with.
  static constexpr uint64_t kUnlimited = uint64_t{1} << 50;

  // Above this, the kernel OOM-kills the process, so work that would not fit must be refused.
  uint64_t limit = kUnlimited;
  // Where the limit was read, for messages.
  std::string limit_file;
  // What buffers and caches are sized for. It is never above the limit.
  uint64_t target = kUnlimited;
};

// Returns the content of a file, or an empty string if the file cannot be read.
using ReadText = std::function<std::string(const std::string& path)>;

// Finds the lowest limit of the process's cgroup and its ancestors, in cgroup v2 or v1.
// `target_text` is the value of kMemoryTargetVariable, and may be empty.
absl::StatusOr<Memory> ReadMemory(const ReadText& read, std::string_view target_text);
// Calls ReadMemory with the real files and environment.
absl::StatusOr<Memory> ReadOwnMemory();

// Fails if the limit is below `least`. `program` is for the message, for example "a member".
absl::Status CheckLimit(const Memory& memory, uint64_t least, std::string_view program);

// The limit in bytes, or "none", for the log.
std::string LimitText(const Memory& memory);

// Limits on the number of objects that use memory outside the memory budget.
struct ClientCounts {
  size_t connections;
  size_t streams;
  size_t watchers;
};

// Returns limits at which each kind of object uses about a quarter of `bytes`.
ClientCounts CountsWithin(uint64_t bytes);

}  // namespace quorate::flags
