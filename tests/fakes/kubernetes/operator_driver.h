#pragma once

#include <memory>
#include <optional>

#include "operator/reconcile/reconciler.h"
#include "tests/fakes/kubernetes/kubernetes.h"

namespace quorate::kubernetes {

// Runs the real reconcile loop on the model of Kubernetes. A simulation derives from it, and
// supplies the caches, the members, the calls, the clock and the entropy, each with its own faults.
class OperatorDriver : public reconcile::Observer,
                       public reconcile::Actor,
                       public Clock,
                       public Random {
 protected:
  using Observation = Kubernetes::Observation;

  // Starts a loop that remembers nothing, as a new operator process does.
  void ResetLoop(reconcile::BackoffPolicy backoff);
  reconcile::Reconciler& loop() { return *loop_; }
  // The current observation. A call that arrives late may keep it alive.
  const std::shared_ptr<Observation>& current() const { return current_; }

  virtual Observation ReadObjects(reconcile::ReadFrom source) = 0;
  // Fills in the reports of the members that respond, and the results of earlier calls to members.
  virtual void InspectMembers(const std::shared_ptr<Observation>& observation) = 0;

 private:
  absl::StatusOr<Observed*> Observe(reconcile::ReadFrom source) final;
  void Discard() final { current_.reset(); }
  const Json& Resource() const final { return *current_->resource; }
  std::optional<Time> ReusableUntil() const final;
  bool ObjectsHaveChanged() final;
  bool Reinspect() final;

  // The model has nothing to free, no source etcd, no addresses and no Lease.
  void Compact() final {}
  void ProbeSource() final {}
  void HintAddresses(bool) final {}
  bool MayAct() const final { return true; }

  Observation read_;  // The objects of the current observation, as they were read.
  std::shared_ptr<Observation> current_;
  std::optional<reconcile::Reconciler> loop_;
};

}  // namespace quorate::kubernetes
