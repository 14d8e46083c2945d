// Lets work in a worker queue end early once the job that waits for it is destroyed.
#pragma once

#include <stop_token>

#include "member/backup/archive/archive.h"

namespace quorate::follow {

class StopOnExit {
 public:
  StopOnExit() = default;
  StopOnExit(const StopOnExit&) = delete;
  StopOnExit& operator=(const StopOnExit&) = delete;
  ~StopOnExit() { source_.request_stop(); }

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
};

inline archive::Progress ProgressUntil(std::stop_token stop) {
  return [stop = std::move(stop)](uint64_t /*done*/, uint64_t /*total*/) {
    return stop.stop_requested() ? absl::CancelledError("it is no longer needed")
                                 : absl::OkStatus();
  };
}

}  // namespace quorate::follow
