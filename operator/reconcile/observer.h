#pragma once

#include <optional>

#include "member/common/base/status.h"
#include "operator/model/json.h"
#include "operator/model/observed.h"

namespace quorate::reconcile {

enum class ReadFrom { kCaches, kApiServer };

// How the reconcile loop reads one cluster. The observer holds at most one observation, the
// *current* one, together with the objects behind it. Calls may block.
//
// observe::ClusterObserver is the real observer. The simulations have their own.
class Observer {
 public:
  virtual ~Observer() = default;

  // Replaces the current observation with a new one of Kubernetes, the time and the members. The
  // pointer is valid until the next Observe or Discard. NotFound means that the cluster is gone.
  virtual absl::StatusOr<model::Observed*> Observe(ReadFrom source) = 0;
  // Frees the current observation, if there is one.
  virtual void Discard() = 0;

  // The remaining calls need a current observation.

  // The QuorateCluster as it was observed. Do not call this after Compact.
  virtual const model::Json& Resource() const = 0;
  // Starts a background call for a later Observed::source, if such a call is due.
  virtual void ProbeSource() = 0;

  // The time until which the observation stays valid if no object changes. Empty if an object has
  // changed already, or a certificate is about to need renewal. Never set without a state.
  virtual std::optional<model::Time> ReusableUntil() const = 0;
  // Frees the parts of the observation that only acting needs.
  virtual void Compact() = 0;
  // Whether an object that the observation was made from has changed since.
  virtual bool ObjectsHaveChanged() = 0;
  // Asks the members again, and puts their responses into the observation. Returns false if the
  // responses can only be interpreted by a new observation.
  virtual bool Reinspect() = 0;
};

}  // namespace quorate::reconcile
