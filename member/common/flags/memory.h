// How much memory the process may use, from which a server's default sizes follow.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::flags {

// Where there is no limit, it names the memory to size buffers and caches for. The operator sets it
// to a container's request. It is no flag, because earlier versions would refuse to start with one.
inline constexpr char kMemoryTargetVariable[] = "QUORATE_MEMORY_TARGET_BYTES";

struct Memory {
  // More than any machine has, and small enough to compute with.
  static constexpr uint64_t kUnlimited = uint64_t{1} << 50;

  // Past it the kernel ends the process, so work that could not fit must be refused.
  uint64_t limit = kUnlimited;
  // Where the limit was read, for messages.
  std::string limit_file;
  // What buffers and caches are sized for. It is never above the limit.
  uint64_t target = kUnlimited;
};

// Gives the content of a file, or no text if it cannot be read.
using ReadText = std::function<std::string(const std::string& path)>;

// Finds the lowest limit of the process's cgroup and its ancestors, in cgroup v2 or v1.
// `target_text` is the variable's value, and may be empty.
absl::StatusOr<Memory> ReadMemory(const ReadText& read, std::string_view target_text);
// The same from the system's files and the environment.
absl::StatusOr<Memory> ReadOwnMemory();

// Refuses a limit under `least`. `program` is such as "a member".
absl::Status CheckLimit(const Memory& memory, uint64_t least, std::string_view program);

// The limit in bytes, or "none", for the log.
std::string LimitText(const Memory& memory);

// How many there may be of the things that take memory outside the buffers.
struct ClientCounts {
  size_t connections;
  size_t streams;
  size_t watchers;
};

// Each kind, at its count, takes about a quarter of `bytes`.
ClientCounts CountsWithin(uint64_t bytes);

}  // namespace quorate::flags
