#include "operator/reconcile/reconciler.h"

#include <algorithm>
#include <exception>
#include <nlohmann/json.hpp>

#include "member/common/base/log.h"
#include "operator/plan/plan.h"
#include "operator/plan/status/recovery_status.h"
#include "operator/plan/status/status.h"

namespace quorate::reconcile {
namespace {

using namespace std::chrono_literals;
using model::Json;
using model::Observed;
using model::Step;

// No watch reports on the members, so they are polled. Polling is fastest just after a step, when
// the response that the next step needs is about to come.
constexpr Duration kMinPause = 20ms;
constexpr Duration kMaxPauseWhileWaiting = 500ms;
constexpr Duration kPauseWhenSettled = 2s;
// While steps follow each other without a pause, the status is written at most this often.
constexpr Duration kStatusInterval = 500ms;

bool IsSettled(const Step& step) {
  const auto* backups = std::get_if<model::ServeBackups>(&step);
  return backups != nullptr ? !backups->wait : std::holds_alternative<model::Settled>(step);
}

}  // namespace

Reconciler::Reconciler(Observer& observer, Actor& actor, const Clock& clock, Random& random,
                       Options options)
    : observer_(observer),
      actor_(actor),
      clock_(clock),
      random_(random),
      options_(std::move(options)),
      backoff_(options_.backoff),
      acted_at_(clock.Now()) {}

PassResult Reconciler::Pass() {
  absl::StatusOr<PassResult> result;
  try {
    result = TryPass();
  } catch (const std::exception& error) {
    // One cluster's odd object must not end the process that serves all the others.
    result = absl::InternalError(error.what());
    idle_cache_.reset();
  }
  if (!idle_cache_) observer_.Discard();
  if (result.ok()) {
    failed_passes_ = 0;
    return *result;
  }
  const bool ending = absl::IsNotFound(result.status()) || absl::IsCancelled(result.status());
  if (!ending) {
    LogWarning("reconcile pass failed, will retry cluster={} cause={}", options_.cluster,
               Message(result.status()));
  }
  return {.status = result.status(), .pause = options_.backoff(++failed_passes_)};
}

absl::StatusOr<PassResult> Reconciler::TryPass() {
  if (idle_cache_) {
    if (const std::optional<PassResult> result = FastPass()) return *result;
    idle_cache_.reset();
    observer_.Discard();
  }
  absl::StatusOr<PassResult> result = absl::CancelledError("the operator is stopping");
  options_.admit_full_pass([&] { result = FullPass(); });
  return result;
}

std::optional<PassResult> Reconciler::FastPass() {
  Observed& observed = idle_cache_->observed();
  observed.now = std::chrono::floor<std::chrono::seconds>(clock_.Wall());
  if (!idle_cache_->Covers(observed.now)) return std::nullopt;
  if (observer_.ObjectsHaveChanged()) return std::nullopt;
  if (!observer_.Reinspect()) return std::nullopt;
  AddProcessState(observed, clock_.Now());

  const Step step = plan::Plan(observed);
  if (!IdleCache::IsIdle(observed, step) || !idle_cache_->StatusIsCurrent(step) || !actor_.MayAct())
    return std::nullopt;
  actor_.HintAddresses(/*unsettled=*/!IsSettled(step));
  observer_.ProbeSource();
  PassResult result = ResultAfter(step);
  result.fast_path = true;
  return result;
}

absl::StatusOr<PassResult> Reconciler::FullPass() {
  // The whole pass uses this time for retries, so that ForgetDue drops only those that Plan saw as
  // due.
  const Instant start = clock_.Now();
  QUORATE_ASSIGN_OR_RETURN(Observed * observed, Observe(ReadFrom::kCaches, start));
  Step step = plan::Plan(*observed);
  if (plan::NeedsLiveRead(step)) {
    QUORATE_ASSIGN_OR_RETURN(observed, Observe(ReadFrom::kApiServer, start));
    step = plan::Plan(*observed);
  }
  if (!actor_.MayAct()) return PassResult{.pause = kPauseWhenSettled};
  if (observed->state) actor_.HintAddresses(/*unsettled=*/!IsSettled(step));

  if (IsAct(step)) {
    if (start - status_written_at_ >= kStatusInterval) UpdateStatus(*observed, step);
    if (actor_.MayAct()) Execute(step);
    return ResultAfter(step);
  }
  backoff_.ForgetDue(start);
  observed->failed_steps = backoff_.Entries(start);
  // Each QuorateBackup shows its own failures, and the next pass polls the leader again.
  if (std::holds_alternative<model::ServeBackups>(step)) actor_.Execute(step).IgnoreError();
  observer_.ProbeSource();
  UpdateStatus(*observed, step);
  CacheIfIdle(*observed, step);
  return ResultAfter(step);
}

absl::StatusOr<Observed*> Reconciler::Observe(ReadFrom source, Instant now) {
  QUORATE_ASSIGN_OR_RETURN(Observed * observed, observer_.Observe(source));
  AddProcessState(*observed, now);
  return observed;
}

void Reconciler::AddProcessState(Observed& observed, Instant now) {
  observed.entropy = random_.Next();
  observed.failed_steps = backoff_.Entries(now);
  observed.acknowledged = acknowledged_;
}

void Reconciler::UpdateStatus(const Observed& observed, const Step& next) {
  if (observed.cluster.deleting && IsAct(next)) return;
  const model::Status summary = plan::Summarize(observed, next);
  actor_.UpdateDependentStatuses(summary);

  static const Json kNoStatus;
  const Json& resource = observer_.Resource();
  const Json& before = resource.contains("status") ? resource["status"] : kNoStatus;
  const Json after = model::WriteStatus(summary, resource, observed.now);
  if (after == before) return;
  status_written_at_ = clock_.Now();
  if (const absl::Status written = actor_.WriteStatus(after); !written.ok()) {
    if (absl::IsAborted(written) || absl::IsCancelled(written)) return;
    return LogWarning("cannot write the status cluster={} cause={}", options_.cluster,
                      Message(written));
  }
  for (const model::Event& event : backup_warning_events_.After(summary)) RecordEvent(event);
  for (const model::Event& event : ConditionEvents(before, after)) RecordEvent(event);
}

void Reconciler::Execute(const Step& step) {
  const absl::Status result = actor_.Execute(step);
  if (absl::IsCancelled(result)) return;
  const Instant now = clock_.Now();
  if (const std::optional<model::Event> event = backoff_.Record(step, result, now))
    RecordEvent(*event);
  if (!result.ok()) {
    return LogInfo("step not taken cluster={} step=\"{}\" cause={}", options_.cluster,
                   Describe(step), Message(result));
  }
  LogInfo("step taken cluster={} step=\"{}\"", options_.cluster, Describe(step));
  acted_at_ = now;
  if (const auto* change = std::get_if<model::ChangeMembership>(&step)) {
    acknowledged_ = change->change.request_id;
  }
  if (const std::optional<model::Event> event = EventOf(step)) RecordEvent(*event);
}

void Reconciler::CacheIfIdle(Observed& observed, const Step& step) {
  if (!IdleCache::IsIdle(observed, step)) return;
  const std::optional<model::Time> until = observer_.ReusableUntil();
  if (!until) return;
  idle_cache_.emplace(observed, observer_.Resource(), *until);
  observer_.Compact();
}

void Reconciler::RecordEvent(const model::Event& event) {
  LogInfo("event cluster={} reason={} note=\"{}\"", options_.cluster, event.reason, event.message);
  actor_.RecordEvent(event);
}

PassResult Reconciler::ResultAfter(const Step& step) const {
  if (IsAct(step)) return {};
  if (IsSettled(step) && backoff_.empty()) return {.pause = kPauseWhenSettled, .settled = true};
  return {.pause = std::clamp((clock_.Now() - acted_at_) / 10, kMinPause, kMaxPauseWhileWaiting)};
}

}  // namespace quorate::reconcile
