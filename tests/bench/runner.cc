#include "tests/bench/runner.h"

#include <absl/time/time.h>

#include <algorithm>
#include <optional>

namespace quorate::bench {
namespace {

using Stopwatch = std::chrono::steady_clock;

constexpr std::chrono::seconds kSilence(30);

class Runner {
 public:
  Runner(Workload& workload, const Channels& channels) : workload_(workload), channels_(channels) {}

  uint64_t started() const { return started_; }
  uint64_t under_way() const { return started_ - latencies_.size(); }

  absl::Status Begin() {
    workload_.Prepare(channels_);
    return Drain();
  }

  // With `again_until`, the caller goes on until so many calls were started in all.
  void Call(uint64_t channel, Stopwatch::time_point due, uint64_t again_until = 0) {
    ++started_;
    bench::Call call = workload_.Next();
    call.on_success = [this, channel, due, again_until](int replies) {
      if (replies != 1) return absl::DataLossError(fmt::format("a call got {} replies", replies));
      const Stopwatch::time_point now = Stopwatch::now();
      latencies_.push_back(now - due);
      if (started_ < again_until) Call(channel, now, again_until);
      return absl::OkStatus();
    };
    channels_[channel % channels_.size()]->Start(std::move(call));
  }

  // Sends what is queued, and handles what arrives first, if that is within `max_wait`.
  absl::Status Exchange(std::optional<std::chrono::nanoseconds> max_wait = std::nullopt) {
    std::vector<pollfd> sockets;
    for (const auto& channel : channels_) {
      QUORATE_RETURN_IF_ERROR(channel->Flush());
      sockets.push_back(channel->Interest());
    }
    const timespec timeout = absl::ToTimespec(
        std::max(absl::FromChrono(max_wait.value_or(kSilence)), absl::ZeroDuration()));
    if (ppoll(sockets.data(), sockets.size(), &timeout, nullptr) == 0 && !max_wait) {
      return absl::DeadlineExceededError(
          fmt::format("no server answered for {} s", kSilence.count()));
    }
    for (size_t i = 0; i < channels_.size(); ++i) {
      if (sockets[i].revents != 0) QUORATE_RETURN_IF_ERROR(channels_[i]->Receive());
    }
    return absl::OkStatus();
  }

  absl::Status Drain() {
    while (under_way() > 0 || workload_.Waiting()) QUORATE_RETURN_IF_ERROR(Exchange());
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
                              uint64_t requests) {
  Runner runner(workload, channels);
  QUORATE_RETURN_IF_ERROR(runner.Begin());
  for (uint64_t i = 0; i < std::min(callers, requests); ++i) {
    runner.Call(i, Stopwatch::now(), requests);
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
      QUORATE_RETURN_IF_ERROR(runner.Exchange());
    } else if (now < due) {
      QUORATE_RETURN_IF_ERROR(runner.Exchange(due - now));
    } else {
      runner.Call(runner.started(), due);
      due += interval;
    }
  }
  return runner.End();
}

}  // namespace quorate::bench
