#include "member/replica/token_use_reporter.h"

namespace quorate::replica {

Duration TokenReportInterval(const Options& options) {
  return std::chrono::milliseconds(
      store::Tokens::ReportIntervalMs(Milliseconds(options.token_ttl)));
}

void TokenUseReporter::OnUse(const api::Caller& caller) {
  if (caller.has_token() && context_.store->auth().enabled()) used_.insert(caller.token().hash());
}

void TokenUseReporter::Tick() {
  if (used_.empty() || context_.now < next_report_ || !context_.has_leader()) return;
  next_report_ = context_.now + TokenReportInterval(context_.options);
  api::Command command = OwnCommand();
  for (const std::string& hash : used_) command.mutable_touch_tokens()->add_hashes(hash);
  proposals_.Add(std::move(command),
                 [this, hashes = std::exchange(used_, {})](const auto& result) mutable {
                   if (!result.ok()) used_.merge(hashes);
                 });
}

}  // namespace quorate::replica
