#include "member/replica/leader/token_keeper.h"

namespace quorate::replica {
namespace {

Duration ReportInterval(const Options& options) {
  return std::chrono::milliseconds(
      store::Tokens::ReportIntervalMs(Milliseconds(options.token_ttl)));
}

}  // namespace

void TokenKeeper::OnUse(const api::Caller& caller) {
  if (caller.has_token() && context_.store->auth().enabled()) used_.insert(caller.token().hash());
}

void TokenKeeper::Tick() {
  ReportUses();
  ExpireIdle();
}

void TokenKeeper::ReportUses() {
  if (used_.empty() || context_.now < next_report_ || !context_.has_leader()) return;
  next_report_ = context_.now + ReportInterval(context_.options);
  api::Command command = OwnCommand();
  for (const std::string& hash : used_) command.mutable_touch_tokens()->add_hashes(hash);
  proposals_.Add(std::move(command),
                 [this, hashes = std::exchange(used_, {})](const auto& result) mutable {
                   if (!result.ok()) used_.merge(hashes);
                 });
}

void TokenKeeper::ExpireIdle() {
  if (context_.core.leadership() == nullptr) return;
  // A new leader first waits for the uses that could not be reported while there was none.
  if (led_term_ != context_.core.term()) {
    led_term_ = context_.core.term();
    next_expiry_ = context_.now + ReportInterval(context_.options);
  }
  const uint64_t wall_ms = UnixMilliseconds(context_.environment.clock.Wall());
  if (context_.now < next_expiry_ || !context_.store->auth().tokens().AnyExpired(wall_ms)) return;
  next_expiry_ = context_.now + ReportInterval(context_.options);
  api::Command command = OwnCommand();
  command.mutable_expire_tokens();
  proposals_.Add(std::move(command), [](const auto&) {});
}

}  // namespace quorate::replica
