#include "tests/bench/runner.h"

#include <algorithm>

namespace quorate::bench {
namespace {

class Runner {
 public:
  Runner(Workload& workload, const Channels& channels) : workload_(workload), channels_(channels) {}

  uint64_t started() const { return started_; }
  uint64_t under_way() const { return started_ - latencies_.size(); }

  absl::Status Begin() {
    workload_.Prepare(channels_);
    return Drain();
  }

  // With `again`, the caller goes on for as long as that says so.
  void Call(uint64_t channel, Stopwatch::time_point due,
            const std::function<bool()>* again = nullptr) {
    ++started_;
    bench::Call call = workload_.Next();
    call.on_success = [this, channel, due, again](int replies) {
      const Stopwatch::time_point now = Stopwatch::now();
      latencies_.push_back(now - due);
      if (again != nullptr && (*again)()) Call(channel, now, again);
      return CheckOneReply(replies);
    };
    channels_[channel % channels_.size()]->Start(std::move(call));
  }

  absl::Status Drain() {
    while (under_way() > 0 || workload_.Waiting()) QUORATE_RETURN_IF_ERROR(Exchange(channels_));
    return absl::OkStatus();
  }

  absl::StatusOr<Latencies> End() {
    QUORATE_RETURN_IF_ERROR(Drain());
    QUORATE_RETURN_IF_ERROR(workload_.Finish());
    return std::move(latencies_);
  }

 private:
  Workload& workload_;
  const Channels& channels_;
  uint64_t started_ = 0;
  Latencies latencies_;
};

}  // namespace

absl::StatusOr<Latencies> Run(Workload& workload, const Channels& channels, uint64_t callers,
                              uint64_t requests, const std::function<bool()>& stopped) {
  Runner runner(workload, channels);
  QUORATE_RETURN_IF_ERROR(runner.Begin());
  const std::function<bool()> again = [&] { return runner.started() < requests && !stopped(); };
  for (uint64_t i = 0; i < std::min(callers, requests); ++i) {
    runner.Call(i, Stopwatch::now(), &again);
  }
  return runner.End();
}

absl::StatusOr<Latencies> RunPaced(Workload& workload, const Channels& channels,
                                   uint64_t requests) {
  Runner runner(workload, channels);
  QUORATE_RETURN_IF_ERROR(runner.Begin());
  for (uint64_t i = 0; i < requests; ++i) {
    runner.Call(i, Stopwatch::now());
    QUORATE_RETURN_IF_ERROR(runner.Drain());
  }
  return runner.End();
}

absl::StatusOr<Latencies> RunAtRate(Workload& workload, const Channels& channels, uint64_t callers,
                                    uint64_t requests, uint64_t rate,
                                    const std::function<bool()>& stopped) {
  Runner runner(workload, channels);
  QUORATE_RETURN_IF_ERROR(runner.Begin());
  const std::chrono::nanoseconds interval(std::nano::den / static_cast<int64_t>(rate));
  Stopwatch::time_point due = Stopwatch::now();
  // Calls that were due by the end are still made, or a server would gain by falling behind.
  Stopwatch::time_point end = Stopwatch::time_point::max();
  while (runner.started() < requests && due <= end) {
    const Stopwatch::time_point now = Stopwatch::now();
    if (stopped()) end = std::min(end, now);
    if (runner.under_way() == callers) {
      QUORATE_RETURN_IF_ERROR(Exchange(channels));
    } else if (now < due) {
      QUORATE_RETURN_IF_ERROR(Exchange(channels, due - now));
    } else {
      runner.Call(runner.started(), due);
      due += interval;
    }
  }
  return runner.End();
}

}  // namespace quorate::bench
