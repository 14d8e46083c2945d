#include "member/replica/auditor.h"

#include "member/common/base/log.h"

namespace quorate::replica {
namespace {

constexpr Duration kAuditInterval = std::chrono::hours(24);
constexpr uint64_t kAuditBytesPerMillisecond = 32 << 10;
constexpr uint64_t kMostAuditBytes = 2 << 20;

}  // namespace

void Auditor::OnNewStore() {
  outdated_ = reading_;
  due_at_ = context_.environment.clock.Now();
  if (!context_.store->image()) due_at_ += kAuditInterval;
}

void Auditor::Tick() {
  if (reading_ || context_.now < due_at_ || context_.store->frozen()) return;
  // During a copy, the current revision may be incomplete.
  if (context_.store->following().copying()) return;
  if (!context_.store->history().audit()) context_.store->BeginAudit();
  reading_ = true;
  const uint64_t bytes = kAuditBytesPerMillisecond * Milliseconds(context_.options.tick_interval());
  context_.OffloadDropIfHalted(
      WorkerQueue::kMaintenance,
      [&engine = *context_.engine, first = context_.store->history().audit()->next(),
       bytes = std::clamp(bytes, kAuditBytesPerMillisecond, kMostAuditBytes)] {
        return store::ReadAuditRun(engine, first, bytes);
      },
      [this](const absl::StatusOr<store::AuditRun>& run) { OnRead(run); });
}

void Auditor::OnRead(const absl::StatusOr<store::AuditRun>& run) {
  reading_ = false;
  // The engine may have had a snapshot's content.
  if (std::exchange(outdated_, false) || context_.store->frozen()) return;
  const absl::Status checked = run.ok() ? context_.store->ContinueAudit(*run) : run.status();
  if (!checked.ok()) return context_.fail(checked);
  if (context_.store->history().audit()) return;
  LogInfo("all stored values match the key index");
  due_at_ = context_.now + kAuditInterval;
}

}  // namespace quorate::replica
