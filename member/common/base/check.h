// Invariants, checked in every build. A check is for our own bugs: bytes from a client, a peer or
// a file get a Status instead.
#pragma once

#include <fmt/core.h>

#include <string>

namespace quorate {

[[noreturn]] void FailCheck(const char* file, int line, const char* condition,
                            const std::string& details);

}  // namespace quorate

// Aborts unless `condition` holds. The rest is a format string and its arguments.
#define QUORATE_CHECK(condition, ...)                                                 \
  do {                                                                                \
    if (!(condition)) [[unlikely]] {                                                  \
      ::quorate::FailCheck(__FILE__, __LINE__, #condition, fmt::format(__VA_ARGS__)); \
    }                                                                                 \
  } while (false)
