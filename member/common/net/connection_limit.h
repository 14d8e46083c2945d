// How many connections a process may accept from its clients.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>

namespace quorate::net {

// Each connection uses some tens of KiB, which the limit on open files does not account for.
inline constexpr size_t kMaxConnections = 32768;

inline size_t OpenFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

struct FileLimitSplit {
  size_t clients;
  size_t reserve;
};

// Sets up to `wanted_reserve` of `open_files` aside for the process's own use.
inline FileLimitSplit SplitFileLimit(size_t open_files, size_t wanted_reserve) {
  const size_t reserve = std::min(open_files / 2, wanted_reserve);
  return {.clients = std::min(open_files - reserve, kMaxConnections), .reserve = reserve};
}

}  // namespace quorate::net
