#pragma once

#include <map>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// Whom to blame, given members' digests at one index: those who differ from a majority of the
// voters. If digests differ and none has a majority, it is the id zero, which stands for anyone.
std::vector<MemberId> Outliers(const std::map<MemberId, uint64_t>& digests,
                               const api::Configuration& configuration);

// Finds members whose state differs from the others', and raises CORRUPT for them.
//
// The leader puts a mark in the log now and then, and each member sends it its digest as of that
// mark. A digest is kept up as entries apply and is recomputed from the disk at each start, so a
// check reads no data.
class Auditor {
 public:
  Auditor(Context& context, Proposals& proposals) : context_(context), proposals_(proposals) {}

  void OnApplied();
  void Receive(MemberId from, const api::PeerMessage::Digest& digest);
  void Tick();

 private:
  void Judge();

  Context& context_;
  Proposals& proposals_;
  Instant next_mark_;
  // The latest mark that a digest has come for, and when to stop waiting for the rest.
  LogIndex mark_{};
  Instant judge_at_;
  std::map<MemberId, uint64_t> digests_;
};

}  // namespace quorate::replica
