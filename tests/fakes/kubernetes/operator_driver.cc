#include "tests/fakes/kubernetes/operator_driver.h"

#include "operator/plan/recovery/retired_members.h"

namespace quorate::kubernetes {

void OperatorDriver::ResetLoop(reconcile::BackoffPolicy backoff) {
  loop_.emplace(*this, *this, *this, *this,
                reconcile::Reconciler::Options{.cluster = "default/demo", .backoff = backoff});
}

absl::StatusOr<Observed*> OperatorDriver::Observe(reconcile::ReadFrom source) {
  read_ = ReadObjects(source);
  current_ = std::make_shared<Observation>(read_);
  current_->observed.now = std::chrono::floor<std::chrono::seconds>(Wall());
  plan::SeparateInactive(current_->observed);
  InspectMembers(current_);
  return &current_->observed;
}

// The model has no certificates, so the limit is always the real observer's longest.
std::optional<Time> OperatorDriver::ReusableUntil() const {
  if (!current_->observed.state) return std::nullopt;
  return current_->observed.now + std::chrono::minutes(5);
}

bool OperatorDriver::ObjectsHaveChanged() {
  return !ReadObjects(reconcile::ReadFrom::kCaches).HasSameObjects(read_);
}

bool OperatorDriver::Reinspect() {
  current_->observed.reports.clear();
  InspectMembers(current_);
  return true;
}

}  // namespace quorate::kubernetes
