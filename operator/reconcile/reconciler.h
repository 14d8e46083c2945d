#pragma once

#include <functional>
#include <optional>
#include <string>

#include "member/common/base/clock.h"
#include "member/common/base/random.h"
#include "operator/reconcile/actor.h"
#include "operator/reconcile/idle_cache.h"
#include "operator/reconcile/observer.h"
#include "operator/reconcile/status_events.h"
#include "operator/reconcile/step_backoff.h"

namespace quorate::reconcile {

struct PassResult {
  // An error if the pass could not observe the cluster, or threw an exception. A step that failed
  // is no error here.
  absl::Status status;
  // How long the next pass can wait, unless an object changes.
  Duration pause{};
  // The cluster matches its spec, and no step waits for a retry.
  bool settled = false;
  bool fast_path = false;
};

// The reconcile loop of one QuorateCluster. It reaches the outside world only through the arguments
// of its constructor, so the operator and the simulations run this same code. Use it from one
// thread.
class Reconciler {
 public:
  struct Options {
    std::string cluster;              // "NAMESPACE/NAME", for the log.
    BackoffPolicy backoff = nullptr;  // For failed steps and failed passes. Required.
    // Runs a full pass when its turn comes, or not at all if the operator is stopping. The fast
    // path needs no turn, so any number of idle clusters can wait for dead members and delay no
    // others.
    std::function<void(const std::function<void()>& pass)> admit_full_pass = [](const auto& pass) {
      pass();
    };
  };

  // The references must outlive the reconciler.
  Reconciler(Observer& observer, Actor& actor, const Clock& clock, Random& random, Options options);

  // Observes, plans one step, updates the status, and executes the step. A std::exception is
  // caught, and fails only this pass.
  PassResult Pass();

  // Adds what this process remembers from earlier passes, and new entropy.
  void AddProcessState(model::Observed& observed, Instant now);

 private:
  absl::StatusOr<PassResult> TryPass();
  // Empty if a full pass is needed.
  std::optional<PassResult> FastPass();
  absl::StatusOr<PassResult> FullPass();
  absl::StatusOr<model::Observed*> Observe(ReadFrom source, Instant now);
  void UpdateStatus(const model::Observed& observed, const model::Step& next);
  void Execute(const model::Step& step);
  void CacheIfIdle(model::Observed& observed, const model::Step& step);
  void RecordEvent(const model::Event& event);
  PassResult ResultAfter(const model::Step& step) const;

  Observer& observer_;
  Actor& actor_;
  const Clock& clock_;
  Random& random_;
  const Options options_;

  StepBackoff backoff_;
  BackupWarningEvents backup_warning_events_;
  std::optional<IdleCache> idle_cache_;  // Refers to the observer's current observation.
  std::string acknowledged_;             // See Observed::acknowledged.
  int failed_passes_ = 0;                // In a row.
  Instant acted_at_;
  Instant status_written_at_;
};

}  // namespace quorate::reconcile
