#pragma once

#include <set>
#include <string>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

Duration TokenReportInterval(const Options& options);

// Reports through the log which tokens were used on this member. That keeps them alive on all
// members.
class TokenUseReporter {
 public:
  TokenUseReporter(Context& context, Proposals& proposals)
      : context_(context), proposals_(proposals) {}

  // Records a use of the caller's token, which must be valid.
  void OnUse(const api::Caller& caller);
  void Tick();

 private:
  Context& context_;
  Proposals& proposals_;
  std::set<std::string> used_;
  Instant next_report_;
};

}  // namespace quorate::replica
