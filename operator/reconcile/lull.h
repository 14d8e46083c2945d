#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "operator/model/step.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// What is kept of a pass that had nothing to do. Reading a cluster's objects is nearly all the cost
// of a pass, so while they stay as they are, the next passes put the time and the members' answers
// into this view, and plan on that.
//
// It serves only to find that there is still nothing to do. Every act and every write follows from
// a new observation. No I/O.
class Lull {
 public:
  // Null if the view shows work that goes on beside the plan's steps.
  static std::unique_ptr<Lull> After(std::unique_ptr<View> view);

  // Its snapshot is folded, and it has no secrets and only part of the history.
  View& view() { return *view_; }

  // Whether time alone cannot have changed what was made of the certificates.
  bool Covers(model::Time now) const {
    return since_ <= now && now <= *view_->secrets_steady_until;
  }

  // Whether the resource already shows the status that follows from the view and `next`.
  bool Shows(const model::Step& next) const;

 private:
  explicit Lull(std::unique_ptr<View> view);

  const std::unique_ptr<View> view_;
  const model::Time since_;
  // In CBOR. The spec is left out, and so is the history, which follows from the state alone.
  std::vector<uint8_t> resource_;
};

}  // namespace quorate::reconcile
