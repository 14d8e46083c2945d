#pragma once

#include <chrono>
#include <ctime>

namespace quorate {

using Duration = std::chrono::nanoseconds;
// Monotonic time, for measuring durations. It has no meaning outside this process.
using Instant = std::chrono::steady_clock::time_point;
// Wall-clock time, for timestamps. It can jump forwards or backwards.
using WallTime = std::chrono::system_clock::time_point;

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant Now() const = 0;
  virtual WallTime Wall() const = 0;
  // The CPU time that the calling thread has used.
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

// The form of timestamps in log entries and in the archive.
inline uint64_t UnixMilliseconds(WallTime time) { return Milliseconds(time.time_since_epoch()); }

}  // namespace quorate
