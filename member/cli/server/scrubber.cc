#include "member/cli/server/scrubber.h"

#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/replica/wal_dir.h"
#include "member/wal/scrub.h"

namespace quorate::cli {

Scrubber::Scrubber(const Config& config, net::EventLoop& loop, host::Host& host)
    : config_(config), loop_(loop), host_(host), incarnation_(host.incarnation()) {
  if (config.scrub_interval == Duration::zero()) return;
  thread_ = std::jthread(
      [this, &engine = host.data()->engine()](const std::stop_token& stop) { Run(stop, engine); });
}

// A start reads everything, at once or through replica::Auditor, so the first pass also waits for a
// full interval.
void Scrubber::Run(const std::stop_token& stop, const engine::Engine& engine) {
  while (Sleep(stop, config_.scrub_interval).ok()) {
    const absl::Status outcome = Pass(stop, engine);
    if (stop.stop_requested()) return;
    if (absl::IsDataLoss(outcome)) {
      return WithReplica([outcome](replica::Replica& replica) {
        replica.Fail(absl::DataLossError(fmt::format("the scrub failed: {}", Message(outcome))));
      });
    }
    // Other errors, such as running out of file descriptors, say nothing about the data.
    if (!outcome.ok()) LogWarning("scrub not finished, will retry cause={}", Message(outcome));
    WithReplica([finished = outcome.ok()](replica::Replica& replica) {
      ++(finished ? replica.stats().scrub_passes : replica.stats().scrub_errors);
    });
  }
}

absl::Status Scrubber::Pass(const std::stop_token& stop, const engine::Engine& engine) {
  const auto throttle = [&](uint64_t bytes) {
    WithReplica([bytes](replica::Replica& replica) { replica.stats().scrub_bytes += bytes; });
    return Sleep(stop, Duration(std::chrono::seconds(1)) * static_cast<int64_t>(bytes) /
                           config_.scrub_bytes_per_second);
  };
  const wal::Wal::Options log{replica::WalPath(config_.replica.data_dir, config_.replica.wal_dir),
                              Raw(incarnation_)};
  QUORATE_RETURN_IF_ERROR(wal::Scrub(log, throttle, [&] { return AwaitAppend(stop); }));
  return engine.Scrub(throttle);
}

absl::Status Scrubber::Sleep(const std::stop_token& stop, Duration time) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, time, [] { return false; });
  return stop.stop_requested() ? absl::CancelledError("stopping") : absl::OkStatus();
}

// The log's worker queue runs tasks in order, so an empty task there ends after the current Append.
absl::Status Scrubber::AwaitAppend(const std::stop_token& stop) {
  const auto signal = [this] {
    const std::lock_guard lock(mutex_);
    append_ended_ = true;
    changed_.notify_one();
  };
  WithReplica(
      [this, signal](replica::Replica&) { loop_.Offload(WorkerQueue::kLog, [] {}, signal); });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [this] { return append_ended_; });
  return std::exchange(append_ended_, false) ? absl::OkStatus() : absl::CancelledError("stopping");
}

void Scrubber::WithReplica(absl::AnyInvocable<void(replica::Replica&)> task) {
  loop_.Post([this, task = std::move(task)]() mutable {
    if (const absl::StatusOr<replica::Replica*> replica = host_.replica(); replica.ok()) {
      task(**replica);
    } else {
      thread_.request_stop();
    }
  });
}

}  // namespace quorate::cli
