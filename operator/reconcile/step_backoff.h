#pragma once

#include <map>
#include <optional>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"
#include "operator/model/step.h"

namespace quorate::reconcile {

// The delay after this number of consecutive failures, counted from 1.
using BackoffPolicy = Duration (*)(int failures);

// The steps of one cluster that have failed, and when each of them is retried. No I/O.
class StepBackoff {
 public:
  explicit StepBackoff(BackoffPolicy policy) : policy_(policy) {}

  // Records the result of a step. Aborted is no failure: the step is simply planned again. But a
  // step that is repeated many times counts as failing whatever its result, so that nothing loops
  // at full speed. Returns an Event once for each failing step, when it has failed several times.
  std::optional<model::Event> Record(const model::Step& step, const absl::Status& result,
                                     Instant now);

  // Call this when Plan had nothing to do at `now`: the retries that were due are no longer wanted.
  void ForgetDue(Instant now);

  bool empty() const { return entries_.empty(); }
  std::map<model::StepKey, model::BackoffEntry> Entries(Instant now) const;

 private:
  struct Entry {
    std::string description;
    std::string error;
    bool rejected = false;  // Otherwise the step succeeded, but had no lasting effect.
    int failures = 0;
    Instant retry_at;
  };

  BackoffPolicy policy_;
  std::map<model::StepKey, Entry> entries_;
  std::optional<model::StepKey> last_step_;
  int repeats_ = 0;
};

}  // namespace quorate::reconcile
