#pragma once

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// On the leader, expires the tokens that are no longer used. Expiry goes through the log, so all
// members agree on whether a token is valid, whatever their clocks say.
class TokenExpirer {
 public:
  TokenExpirer(Context& context, Proposals& proposals) : context_(context), proposals_(proposals) {}

  void Tick();

 private:
  Context& context_;
  Proposals& proposals_;
  // The last term in which this member was the leader.
  Term led_term_{};
  Instant next_expiry_;
};

}  // namespace quorate::replica
