#pragma once

#include <chrono>
#include <ctime>

namespace quorate {

using Duration = std::chrono::nanoseconds;
// For measuring: it never jumps, and means nothing outside this process.
using Instant = std::chrono::steady_clock::time_point;
// For stamping: it can jump either way.
using WallTime = std::chrono::system_clock::time_point;

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant Now() const = 0;
  virtual WallTime Wall() const = 0;
  // The processor time that the calling thread has had.
  virtual Duration BusyTime() const { return {}; }
};

class SystemClock final : public Clock {
 public:
  Instant Now() const override { return std::chrono::steady_clock::now(); }
  WallTime Wall() const override { return std::chrono::system_clock::now(); }
  Duration BusyTime() const override {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
  }
};

inline int64_t Milliseconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// As in the log's entries and the archive.
inline uint64_t UnixMilliseconds(WallTime time) { return Milliseconds(time.time_since_epoch()); }

}  // namespace quorate
