#include "member/replica/leader/token_expirer.h"

#include "member/replica/token_use_reporter.h"

namespace quorate::replica {

void TokenExpirer::Tick() {
  if (context_.core.leadership() == nullptr) return;
  // A new leader first waits for the uses that members could not report without a leader.
  if (led_term_ != context_.core.term()) {
    led_term_ = context_.core.term();
    next_expiry_ = context_.now + TokenReportInterval(context_.options);
  }
  const uint64_t wall_ms = UnixMilliseconds(context_.environment.clock.Wall());
  if (context_.now < next_expiry_ || !context_.store->auth().tokens().AnyExpired(wall_ms)) return;
  next_expiry_ = context_.now + TokenReportInterval(context_.options);
  api::Command command = OwnCommand();
  command.mutable_expire_tokens();
  proposals_.Add(std::move(command), [](const auto&) {});
}

}  // namespace quorate::replica
