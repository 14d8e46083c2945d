#pragma once

#include <set>
#include <string>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// Keeps tokens that are in use alive on all members, and as the leader ends those that are not.
// Both go through the log, so no member's clock alone decides whether a token is valid.
class TokenKeeper {
 public:
  TokenKeeper(Context& context, Proposals& proposals) : context_(context), proposals_(proposals) {}

  // Notes a use of the caller's token, which has been found valid.
  void OnUse(const api::Caller& caller);
  void Tick();

 private:
  void ReportUses();
  void ExpireIdle();

  Context& context_;
  Proposals& proposals_;
  std::set<std::string> used_;
  Instant next_report_;
  // The term in which this member last began to lead, and when its expiries may start.
  Term led_term_{};
  Instant next_expiry_;
};

}  // namespace quorate::replica
