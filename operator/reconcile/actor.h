#pragma once

#include "member/common/base/status.h"
#include "operator/model/json.h"
#include "operator/model/status.h"
#include "operator/model/step.h"

namespace quorate::reconcile {

// How the reconcile loop changes one cluster. Every call refers to the Observer's current
// observation, and writes are conditional on the objects in it. Calls may block.
//
// act::ClusterActor is the real actor. The simulations have their own.
class Actor {
 public:
  virtual ~Actor() = default;

  // False once another operator replica may have taken over.
  virtual bool MayAct() const = 0;

  // Aborted means that the observation was stale, and Cancelled that this process must stop acting.
  // After any error, the step may have taken effect in part or in full: observe again.
  virtual absl::Status Execute(const model::Step& step) = 0;

  // Tells the members each other's addresses, without waiting. With `unsettled`, the addresses are
  // resent from time to time even if they have not changed. The observation must have a state.
  virtual void HintAddresses(bool unsettled) = 0;

  // Writes the QuorateCluster's status. The errors are as for Execute.
  virtual absl::Status WriteStatus(const model::Json& status) = 0;
  // Updates the statuses of the cluster's QuorateOperations, QuorateUsers and QuorateRoles.
  virtual void UpdateDependentStatuses(const model::Status& summary) = 0;
  virtual void RecordEvent(const model::Event& event) = 0;
};

}  // namespace quorate::reconcile
