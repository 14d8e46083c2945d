// How many connections a process may take from its clients.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>

namespace quorate::net {

// Each takes some tens of KiB, which the limit on open files knows nothing of.
inline constexpr size_t kMostConnections = 32768;

inline size_t OpenFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

struct FileShares {
  size_t clients;
  size_t reserve;
};

// Sets up to `wanted_reserve` of `open_files` aside for the process's own use.
inline FileShares ShareFiles(size_t open_files, size_t wanted_reserve) {
  const size_t reserve = std::min(open_files / 2, wanted_reserve);
  return {.clients = std::min(open_files - reserve, kMostConnections), .reserve = reserve};
}

}  // namespace quorate::net
