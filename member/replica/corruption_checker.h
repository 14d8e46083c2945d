#pragma once

#include <map>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/health_monitor.h"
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
// check reads no data. The leader sends its own to all, for those who have just started.
class CorruptionChecker {
 public:
  CorruptionChecker(Context& context, Proposals& proposals, const HealthMonitor& health)
      : context_(context), proposals_(proposals), health_(health) {}

  // Whether this member's state may be served: since its start, and since any alarm that named it,
  // another member's has been the same, or there is nothing to compare.
  bool verified() const { return verified_; }

  void OnApplied();
  void OnSnapshot() { verified_ = true; }
  void Receive(MemberId from, const api::PeerMessage::Digest& digest);
  // Call it once in each step.
  void Advance();

 private:
  bool IsComparable() const;
  void ProposeCheck();
  // Unless `waited`, more digests may be on their way.
  void CompareDigests(bool waited);

  Context& context_;
  Proposals& proposals_;
  const HealthMonitor& health_;
  bool verified_ = false;
  bool proposing_ = false;
  Instant next_check_;
  // Until it is vouched for, it marks again as soon as the leader has had time to judge.
  Instant retry_at_;
  // The latest mark that a digest has come for, and when to stop waiting for the rest.
  LogIndex check_index_{};
  Instant compare_at_;
  // The term in which this member led when the first came, or zero.
  Term collecting_in_{};
  std::map<MemberId, uint64_t> digests_;
};

}  // namespace quorate::replica
