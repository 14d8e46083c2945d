#include "member/follow/context.h"

#include "member/common/base/errors.h"
#include "member/replica/own_commands.h"

namespace quorate::follow {

absl::Status AuthIsOff() {
  return absl::FailedPreconditionError(
      "the source must have auth on, or anyone could use the standby; turn it on there, or drop "
      "--follow-require-auth (spec.auth.enabled) and require client certificates");
}

Step Context::Sleep(Duration duration) {
  Step step;
  replica_.environment().executor.After(duration, [end = step.setter()] { end(absl::OkStatus()); });
  return step;
}

Step Context::ReadIndex() {
  Step step;
  replica_.ReadIndex(step.setter());
  return step;
}

Step Context::Propose(FollowCommand command) {
  api::Command wrapped = replica::OwnCommand();
  *wrapped.mutable_follow() = std::move(command);
  Step step;
  ++proposing_;
  replica_.Propose(std::move(wrapped),
                   [this, end = step.setter()](const absl::StatusOr<api::Result>& result) {
                     --proposing_;
                     Recheck();
                     end(result.status());
                   });
  return step;
}

void Context::Recheck() {
  if (waits_.empty() || std::exchange(recheck_due_, true)) return;
  replica_.environment().executor.Defer([this] {
    recheck_due_ = false;
    const Instant time = now();
    bool ended = false;
    for (Wait& wait : std::exchange(waits_, {})) {
      if (!wait.end.wanted()) continue;
      const bool holds = wait.holds();
      if (holds || time >= wait.deadline) {
        ended = true;
        wait.end(holds ? absl::OkStatus() : errors::TimedOut());
      } else {
        waits_.push_back(std::move(wait));
      }
    }
    // A job that went on may have done what another waits for.
    if (ended) Recheck();
  });
}

}  // namespace quorate::follow
