// The operator's passes. Its calls are in operator_calls.cc.
#include "tests/simulation/operator.h"

#include <algorithm>

#include "operator/plan/plan.h"
#include "operator/plan/retirement.h"
#include "operator/plan/status.h"
#include "tests/simulation/status_check.h"

namespace quorate::simulation {
namespace {

Duration SteadyBackoff(int failures) { return failures * milliseconds(200); }

}  // namespace

void Operator::Start() {
  Stop();
  running_ = true;
  cached_.reset();
  setbacks_.emplace(SteadyBackoff);
  acknowledged_.clear();
  archives_.clear();
  point_check_ = {};
  acted_at_ = context_.world.now();
  After(context_.dice.Between({}, milliseconds(100)), [this] { Look(/*live=*/false); });
}

void Operator::Stop() {
  ++life_;
  running_ = settled_ = false;
}

void Operator::After(Duration delay, Task task) {
  context_.world.After(delay, [this, life = life_, task = std::move(task)]() mutable {
    if (life == life_) task();
  });
}

Duration Operator::Latency() { return context_.world.Delay(milliseconds(1), 0) / 2; }

// Each kind has a watch of its own, so some may be behind while others are not.
Operator::View Operator::ReadCaches(bool live) {
  const View view = std::make_shared<Sight>(platform_.kubernetes().ReadKubernetes());
  const View earlier = std::exchange(cached_, view);
  if (live || !earlier || stale_caches.empty()) return cached_;
  model::Observed& seen = view->observed;
  model::Observed old = earlier->observed;
  old.pods.merge(old.aside.pods);
  old.pvcs.merge(old.aside.pvcs);
  if (stale_caches.contains(Cache::kCluster)) seen.cluster = old.cluster;
  if (stale_caches.contains(Cache::kPods)) seen.pods = old.pods;
  if (stale_caches.contains(Cache::kPvcs)) seen.pvcs = old.pvcs;
  if (stale_caches.contains(Cache::kNodes)) seen.nodes = old.nodes;
  if (stale_caches.contains(Cache::kState)) {
    seen.state = old.state;
    seen.state_uid = old.state_uid;
    view->state_version = earlier->state_version;
  }
  platform_.kubernetes().CompareWithSpec(seen);
  context_.Count("harm: passes on stale caches");
  return cached_;
}

// Each member is inspected at a moment of its own. A paused one answers too late.
void Operator::Look(bool live) {
  const View view = ReadCaches(live);
  Duration longest{};
  for (const auto& [name, pod] : view->observed.pods) {
    Machine* machine = platform_.MachineOf(name);
    if (machine == nullptr || !machine->on() || unreachable.contains(name)) continue;
    const Duration delay = Latency();
    longest = std::max(longest, delay);
    After(delay, [view, machine] {
      if (!machine->on() || machine->paused()) return;
      view->observed.reports[machine->name()] = model::ReadReport(machine->host().Inspect());
    });
  }
  After(longest, [this, view, live] { Decide(view, live); });
}

void Operator::Decide(const View& view, bool live) {
  const Instant now = context_.world.now();
  model::Observed& observed = view->observed;
  observed.now = model::Time(std::chrono::floor<seconds>(now.time_since_epoch() + clock_error));
  observed.entropy = context_.dice.Next();
  observed.setbacks = setbacks_->At(now);
  observed.acknowledged = acknowledged_;
  observed.archives = archives_;
  observed.point_check = point_check_;
  plan::SetAside(observed);
  model::Step step = plan::Plan(observed);
  if (!live && plan::NeedsLiveRead(step)) return Look(/*live=*/true);

  if (!IsAct(step)) {
    setbacks_->Rest(now);
    observed.setbacks = setbacks_->At(now);
  }
  settled_ = std::holds_alternative<model::Settled>(step) && observed.setbacks.empty();
  if (!IsAct(step) || context_.dice.Chance(0.2)) {
    const std::string shown = std::exchange(status_, plan::Summarize(observed, step)).waiting_for;
    if (status_.waiting_for != shown) context_.Trace("status:", status_.waiting_for);
    CheckStatus(context_, observed.cluster.spec, status_);
  }
  if (IsAct(step)) {
    return Act(step, view, [this, step](const absl::Status& result) { Remember(step, result); });
  }
  const Duration pause =
      std::clamp<Duration>((now - acted_at_) / 2, milliseconds(50), milliseconds(400));
  After(settled_ ? milliseconds(500) : pause, [this] { Look(/*live=*/false); });
}

void Operator::Remember(const model::Step& step, const absl::Status& result) {
  const std::string description = Describe(step);
  LogInfo("[{} ms] {}: {}: {}", context_.Elapsed(), name_, description,
          result.ok() ? "done" : Message(result));
  setbacks_->Record(description, result, context_.world.now());
  if (result.ok()) {
    acted_at_ = context_.world.now();
    if (const auto* change = std::get_if<model::ChangeMembership>(&step))
      acknowledged_ = change->change.request_id;
  }
  Look(/*live=*/false);
}

}  // namespace quorate::simulation
