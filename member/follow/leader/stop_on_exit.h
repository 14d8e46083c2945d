// Lets work in a worker queue end early once the job that waits for it is destroyed.
#pragma once

#include <stop_token>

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

}  // namespace quorate::follow
