#pragma once

#include <algorithm>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// The newest format that the member has published as readable.
inline uint32_t FormatOf(const api::Member& member) { return std::max(member.format(), 1U); }

// On the leader, moves the cluster to a newer format once every member can read that format.
class FormatUpgrader {
 public:
  FormatUpgrader(Context& context, Proposals& proposals)
      : context_(context), proposals_(proposals) {}

  // Call it on each tick, and after applying, so that a new cluster's first write has an author.
  void Advance();

 private:
  Context& context_;
  Proposals& proposals_;
  bool raising_ = false;
};

}  // namespace quorate::replica
