// Connects the reconcile loop to the simulation. The calls are in operator_calls.cc.
#include "tests/simulation/operator.h"

#include <nlohmann/json.hpp>

#include "operator/plan/recovery/retired_members.h"
#include "operator/plan/status/status.h"
#include "tests/simulation/status_check.h"

namespace quorate::simulation {
namespace {

Duration SteadyBackoff(int failures) { return failures * milliseconds(200); }

// No watch wakes this operator, so it polls a settled cluster more often than the real one does.
// While it waits it polls less often, which keeps a seed cheap.
Duration SimulatedPause(const reconcile::PassResult& result) {
  if (result.settled) return milliseconds(500);
  return std::clamp<Duration>(5 * result.pause, {}, milliseconds(400));
}

}  // namespace

void Operator::Start() {
  Stop();
  cached_.reset();
  archives_.clear();
  point_check_ = {};
  ResetLoop(SteadyBackoff);
  fiber_.emplace([this] { RunLoop(); });
  After(context_.dice.Between({}, milliseconds(100)), [this] { fiber_->Resume(); });
}

void Operator::Stop() {
  ++life_;
  fiber_.reset();
  settled_ = false;
}

void Operator::After(Duration delay, Task task) {
  context_.world.After(delay, [this, life = life_, task = std::move(task)]() mutable {
    if (life == life_) task();
  });
}

Duration Operator::Latency() { return context_.world.Delay(milliseconds(1), 0) / 2; }

void Operator::RunLoop() {
  while (true) {
    const reconcile::PassResult result = loop().Pass();
    context_.Require(result.status.ok(), "a pass of {} failed: {}", name_, Message(result.status));
    context_.Count(result.fast_path ? "operator: passes on the fast path"
                                    : "operator: full passes");
    settled_ = result.settled;
    Sleep(SimulatedPause(result));
  }
}

// `start` runs as an event and not on the fiber, because a call may kill this process.
absl::Status Operator::Await(absl::AnyInvocable<void(Done)> start) {
  absl::Status result;
  After({}, [this, &result, start = std::move(start)]() mutable {
    start([this, &result, life = life_](const absl::Status& status) {
      if (life != life_) return;
      result = status;
      fiber_->Resume();
    });
  });
  fiber_->Suspend();
  return result;
}

void Operator::Sleep(Duration duration) {
  After(duration, [this] { fiber_->Resume(); });
  fiber_->Suspend();
}

// Each kind has a watch of its own, so some caches may be stale while others are not.
Operator::Observation Operator::ReadObjects(reconcile::ReadFrom source) {
  Observation observation = platform_.kubernetes().ReadKubernetes();
  if (source == reconcile::ReadFrom::kCaches && cached_ && !stale_caches.empty()) {
    model::Observed& seen = observation.observed;
    const model::Observed& old = cached_->observed;
    if (stale_caches.contains(Cache::kCluster)) seen.cluster = old.cluster;
    if (stale_caches.contains(Cache::kPods)) seen.pods = old.pods;
    if (stale_caches.contains(Cache::kPvcs)) seen.pvcs = old.pvcs;
    if (stale_caches.contains(Cache::kNodes)) seen.nodes = old.nodes;
    if (stale_caches.contains(Cache::kState)) {
      seen.state = old.state;
      seen.state_uid = old.state_uid;
      observation.state_version = cached_->state_version;
    }
    platform_.kubernetes().CompareWithSpec(seen);
    context_.Count("harm: passes on stale caches");
  }
  cached_ = observation;
  return observation;
}

// Each member is inspected at a different moment. A paused member responds too late.
void Operator::InspectMembers(const View& view) {
  view->observed.archives = archives_;
  view->observed.point_check = point_check_;
  Duration longest{};
  for (const auto* pods : {&view->observed.pods, &view->observed.inactive.pods}) {
    for (const auto& [name, pod] : *pods) {
      Machine* machine = platform_.MachineOf(name);
      if (machine == nullptr || !machine->on() || unreachable.contains(name)) continue;
      const Duration delay = Latency();
      longest = std::max(longest, delay);
      After(delay, [view, machine] {
        if (!machine->on() || machine->paused()) return;
        view->observed.reports[machine->name()] = model::ReadReport(machine->host().Inspect());
      });
    }
  }
  Sleep(longest);
}

absl::Status Operator::Execute(const model::Step& step) {
  settled_ = false;
  absl::Status result =
      Await([this, step, view = current()](Done done) { Act(step, view, std::move(done)); });
  LogInfo("[{} ms] {}: {}: {}", context_.Elapsed(), name_, Describe(step),
          result.ok() ? "done" : Message(result));
  return result;
}

absl::Status Operator::WriteStatus(const model::Json& status) {
  Server write = [this, status, view = current()](Done respond) {
    respond(platform_.kubernetes().WriteStatus(status, *view));
  };
  return Await([this, write = std::move(write)](Done done) mutable {
    Call(std::move(write), std::move(done));
  });
}

// The simulation has no such resources, but this is where the loop hands over each new summary.
void Operator::UpdateDependentStatuses(const model::Status& summary) {
  if (summary.waiting_for != status_.waiting_for) context_.Trace("status:", summary.waiting_for);
  status_ = summary;
  CheckStatus(context_, current()->observed.cluster.spec, status_);
}

}  // namespace quorate::simulation
