#pragma once

#include <functional>
#include <memory>

#include "tests/fakes/kubernetes/operator_driver.h"

namespace quorate::plan {

class World;

// How one pass reads the objects and executes its step. A test can put faults into both.
struct PassHooks {
  using Observation = kubernetes::Kubernetes::Observation;

  std::function<Observation(reconcile::ReadFrom)> read;
  std::function<absl::Status(const model::Step&, const Observation&)> execute;
};

// The real reconcile loop on a World. Calls take no time, and a failed step is retried after a
// tick.
class WorldOperator final : public kubernetes::OperatorDriver {
 public:
  explicit WorldOperator(World& world);

  // Returns whether the pass executed a step.
  bool Pass(const PassHooks& hooks);
  void Restart();
  void Tick() { now_ += std::chrono::seconds(1); }
  void AddProcessState(model::Observed& observed) { loop().AddProcessState(observed, now_); }

  int fast_passes() const { return fast_passes_; }

 private:
  Observation ReadObjects(reconcile::ReadFrom source) override { return hooks_->read(source); }
  void InspectMembers(const std::shared_ptr<Observation>& observation) override;
  absl::Status Execute(const model::Step& step) override;
  absl::Status WriteStatus(const model::Json& status) override;
  void UpdateDependentStatuses(const model::Status& summary) override;
  // The tests read Kubernetes::events, which does not depend on the operator's survival.
  void RecordEvent(const model::Event&) override {}
  Instant Now() const override { return now_; }
  WallTime Wall() const override;
  uint64_t Next() override;

  World& world_;
  const PassHooks* hooks_ = nullptr;  // During a pass.
  Instant now_;
  bool executed_ = false;
  int fast_passes_ = 0;
};

}  // namespace quorate::plan
