#pragma once

#include <string>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"
#include "operator/kube/backoff.h"
#include "operator/model/observed.h"

namespace quorate::reconcile {

// The steps of one cluster that have failed, and when each is tried again. Steps are known by their
// description. No I/O.
class Setbacks {
 public:
  // `backoff` gives the pause after a number of failures. The usual one is partly random.
  explicit Setbacks(Duration (*backoff)(int failures) = kube::Backoff) : backoff_(backoff) {}

  // Takes the result of a step. An Aborted one is simply decided again. But a step that comes up
  // over and over counts as failing whatever its result, so that nothing loops at full speed.
  // True once for each setback, when it has lasted long enough to be worth an Event.
  bool Record(const std::string& step, const absl::Status& result, Instant now);

  // Plan had nothing to do at `now`, so the steps that were due then are no longer wanted.
  void Rest(Instant now);

  model::ByName<model::Setback> At(Instant now) const;

 private:
  struct Entry {
    std::string message;
    bool refused = false;  // Otherwise it succeeded, to no effect.
    int failures = 0;
    Instant retry_at;
  };

  Duration (*backoff_)(int failures);
  model::ByName<Entry> entries_;
  std::string last_step_;
  int repeats_ = 0;
};

}  // namespace quorate::reconcile
