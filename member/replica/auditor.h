#pragma once

#include "member/replica/context.h"

namespace quorate::replica {

// Reads all of the history in the background, and checks it against the key index (store/audit.h).
// Damage stops the replica.
//
// A store that was opened from an image of its index has not read its values, so it is checked at
// once. Every store is checked once a day.
class Auditor {
 public:
  explicit Auditor(Context& context) : context_(context) { OnNewStore(); }

  void OnNewStore();
  // Reads at most one run, which sets the pace.
  void Tick();

 private:
  void OnRead(const absl::StatusOr<store::AuditRun>& run);

  Context& context_;
  Instant due_at_;
  bool reading_ = false;
  // The run that is being read belongs to a store that has been replaced.
  bool outdated_ = false;
};

}  // namespace quorate::replica
