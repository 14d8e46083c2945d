#include "member/replica/leader/auto_compactor.h"

#include <algorithm>

#include "member/common/base/log.h"

namespace quorate::replica {

namespace {

constexpr Duration kLongestPeriod = std::chrono::hours(1);
constexpr Duration kRevisionPeriod = std::chrono::minutes(5);
constexpr int kSamplesPerPeriod = 10;

}  // namespace

void AutoCompactor::Tick() {
  const store::History& history = context_.store->history();
  const AutoCompaction& policy = context_.options.auto_compaction;
  if (policy.keep_time > Duration::zero()) {
    Compact(PeriodicTarget(policy.keep_time), std::min(policy.keep_time, kLongestPeriod));
  } else if (policy.keep_revisions > 0) {
    Compact(history.revision() - policy.keep_revisions, kRevisionPeriod);
  }
}

// Every member takes samples, so that a new leader continues where the old leader stopped.
store::Revision AutoCompactor::PeriodicTarget(Duration retention) {
  const Duration spacing = std::min(retention, kLongestPeriod) / kSamplesPerPeriod;
  if (samples_.empty() || context_.now >= samples_.back().first + spacing) {
    samples_.emplace_back(context_.now, context_.store->history().revision());
  }
  const Instant horizon = context_.now - retention;
  while (samples_.size() > 1 && samples_[1].first <= horizon) samples_.pop_front();
  return samples_.front().first <= horizon ? samples_.front().second : 0;
}

void AutoCompactor::Compact(store::Revision revision, Duration pause) {
  if (context_.core.leadership() == nullptr || context_.now < next_compaction_) return;
  if (!context_.store->read_only().empty() || context_.store->following().standby()) return;
  if (revision <= std::max<store::Revision>(context_.store->history().compacted(), 1)) return;
  next_compaction_ = context_.now + pause;
  LogInfo("compacting history revision={}", revision);
  api::Command command = OwnCommand();
  command.mutable_compact()->set_revision(revision);
  proposals_.Add(std::move(command), [](const auto&) {});
}

}  // namespace quorate::replica
