#pragma once

#include <functional>
#include <vector>

#include "member/follow/connectors.h"
#include "member/follow/job.h"
#include "member/replica/replica.h"

namespace quorate::follow {

using admin::v1::FollowState;
using admin::v1::Promotion;
using api::FollowCommand;
using store::Revision;

// The refusal of --follow-require-auth.
absl::Status AuthIsOff();

// The member as the jobs of a standby see it. Use it from the event loop, and destroy it after the
// loop has ended.
class Context {
 public:
  Context(replica::Replica& replica, ClusterId cluster, const Connectors& connectors)
      : replica_(replica), cluster_(cluster), connectors_(connectors) {}

  replica::Replica& replica() const { return replica_; }
  ClusterId cluster() const { return cluster_; }
  const Connectors& connectors() const { return connectors_; }
  Instant now() const { return replica_.environment().clock.Now(); }

  // A snapshot replaces the store, so keep no reference to these across a co_await.
  const store::Store& store() const { return replica_.store(); }
  const store::Following& following() const { return store().following(); }
  const FollowState& state() const { return following().state(); }
  Revision revision() const { return store().history().revision(); }

  Step Sleep(Duration duration);
  Step ReadIndex();
  Step Propose(FollowCommand command);

  // How many commands have been proposed, and have no outcome yet.
  int proposing() const { return proposing_; }

  // Runs `work` in a worker queue. It runs even if the job is destroyed, so it must own its data.
  template <typename Work>
  auto Offload(WorkerQueue queue, Work work) {
    Job<decltype(work())> job;
    quorate::Offload(replica_.environment().executor, queue, std::move(work), job.setter());
    return job;
  }

  // Ends once `holds` is true, or with `request timed out` soon after the deadline.
  template <typename Condition>
  Step Until(Condition holds, Instant deadline = Instant::max()) {
    Step step;
    if (holds()) {
      step.setter()(absl::OkStatus());
    } else {
      waits_.push_back({std::move(holds), deadline, step.setter()});
    }
    return step;
  }

  // Has the conditions of Until checked in this turn of the loop. Call it when one may have
  // changed.
  void Recheck();

 private:
  struct Wait {
    std::function<bool()> holds;
    Instant deadline;
    Step::Setter end;
  };

  replica::Replica& replica_;
  const ClusterId cluster_;
  const Connectors& connectors_;
  std::vector<Wait> waits_;
  bool recheck_due_ = false;
  int proposing_ = 0;
};

}  // namespace quorate::follow
