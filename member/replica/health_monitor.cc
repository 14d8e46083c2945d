#include "member/replica/health_monitor.h"

#include <algorithm>
#include <utility>

#include "member/common/base/log.h"

namespace quorate::replica {
namespace {

// As in etcd.
constexpr Duration kSlowSync = std::chrono::seconds(1);
// Starvation is averaged over this many election timeouts, so one long pause does not count.
constexpr int kStarvationWindow = 3;
// These are far apart, so that members that all lack CPU do not keep transferring leadership.
constexpr double kTooStarvedToLead = 0.5;
constexpr double kTooStarvedToTakeOver = 0.2;
// A leadership transfer that fails blocks writes for one election timeout.
constexpr int kTimeoutsBetweenTransfers = 10;

std::string WrittenDirectories(const Options& options) {
  return options.wal_dir.empty() ? options.data_dir : options.data_dir + "," + options.wal_dir;
}

}  // namespace

void HealthMonitor::Tick(std::optional<Instant> waiting_since) {
  if (!ticked_at_) busy_time_ = context_.environment.clock.BusyTime();
  const Duration elapsed =
      context_.now - std::exchange(ticked_at_, context_.now).value_or(context_.now);
  WatchDisk(waiting_since, elapsed);
  WatchCpu(elapsed);
  context_.core.SetAvoidAsLeader(named_corrupt_ || starvation_ > kTooStarvedToTakeOver);
  TransferLeadershipIfUnhealthy();
}

void HealthMonitor::WatchDisk(std::optional<Instant> waiting_since, Duration elapsed) {
  // Time in which the event loop was blocked does not count: the write may have finished unnoticed.
  const bool same = std::exchange(waiting_since_, waiting_since) == waiting_since && waiting_since;
  write_age_ =
      same ? write_age_ + std::min(elapsed, context_.options.heartbeat_interval) : Duration{};

  const bool hangs = write_age_ >= context_.options.stall_timeout();
  if (hangs) last_write_timely_ = false;
  if (stalled() == (hangs || (stalled() && !last_write_timely_))) return;
  if (hangs) {
    stalled_since_ = context_.now - write_age_;
    LogError(
        "a write to the disk hangs, so the member is out of service until it ends dir={} ms={}",
        WrittenDirectories(context_.options), Milliseconds(write_age_));
  } else {
    LogInfo("the disk works again stalled_ms={}", Milliseconds(stalled_for()));
    stalled_since_.reset();
  }
  context_.core.SetStalled(stalled());
  on_change_();
}

void HealthMonitor::OnLogWritten(Duration took) {
  last_write_timely_ = took < context_.options.stall_timeout();
  if (took >= kSlowSync) LogWarning("slow sync of the log ms={}", Milliseconds(took));
}

// Time in which the event loop was working does not count. Under overload, another leader would do
// no better.
void HealthMonitor::WatchCpu(Duration elapsed) {
  const Duration before = std::exchange(busy_time_, context_.environment.clock.BusyTime());
  const Duration lost = elapsed - (busy_time_ - before) - context_.options.tick_interval();
  const double window = Seconds(kStarvationWindow * context_.options.election_timeout);
  const double gain = std::max(Seconds(lost), 0.0) - starvation_ * Seconds(elapsed);
  starvation_ = std::clamp(starvation_ + gain / std::max(window, Seconds(elapsed)), 0.0, 1.0);
}

void HealthMonitor::TransferLeadershipIfUnhealthy() {
  raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr || context_.now < next_transfer_) return;
  if (!named_corrupt_ && starvation_ < kTooStarvedToLead) return;
  const raft::PeerView transferee = leadership->BestTransferee();
  if (!transferee.caught_up || transferee.avoid_as_leader || !leadership->accepts_proposals())
    return;
  LogWarning("transferring leadership successor={:x} cause={}", Raw(transferee.id),
             named_corrupt_ ? "the alarm CORRUPT names this member" : "too little CPU");
  next_transfer_ = context_.now + kTimeoutsBetweenTransfers * context_.options.election_timeout;
  leadership->TransferLeadership(transferee.id);
}

void HealthMonitor::ReadAlarms() {
  const store::Alarms& alarms = context_.store->alarms();
  named_corrupt_ = alarms.Names(etcdserverpb::CORRUPT, context_.self);
  corrupt_alarm_applies_ = named_corrupt_ || alarms.Names(etcdserverpb::CORRUPT, MemberId{});
  if (corrupt_alarm_applies_ && !std::exchange(corrupt_, true)) on_change_();
}

void HealthMonitor::OnDigestVerified() {
  if (!corrupt_alarm_applies_ && std::exchange(corrupt_, false)) on_change_();
}

}  // namespace quorate::replica
