#pragma once

#include <bitset>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate {

// When full snapshots are due: a cron expression, in UTC, in the syntax of a Kubernetes CronJob.
class Schedule {
 public:
  // Also accepts @hourly, @daily and the like, and "@every DURATION".
  static absl::StatusOr<Schedule> Parse(std::string_view text);

  // The first time that is due strictly after `time`.
  WallTime Next(WallTime time) const;

 private:
  bool IsDueOn(std::chrono::sys_days day) const;

  Duration every_{};
  std::bitset<64> minutes_, hours_, days_, months_, weekdays_;
  bool either_day_ = false;
};

}  // namespace quorate
