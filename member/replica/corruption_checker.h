#pragma once

#include <map>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/health_monitor.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// The members whose digest differs from that of a majority of the voters, all at the same index. If
// the digests differ and none has a majority, returns the id zero, which means any member.
std::vector<MemberId> Outliers(const std::map<MemberId, uint64_t>& digests,
                               const api::Configuration& configuration);

// Finds members whose state differs from the others', and raises CORRUPT for them.
//
// The leader periodically appends a check entry, and each member sends the leader its digest at
// that entry. The digest is updated as entries are applied, so a check reads no data. Auditor
// compares it with the disk. The leader sends its own digest to all members, so that a member
// that has just started can verify its state.
class CorruptionChecker {
 public:
  CorruptionChecker(Context& context, Proposals& proposals, const HealthMonitor& health)
      : context_(context), proposals_(proposals), health_(health) {}

  // Whether this member's state may be served. That needs a matching digest from another member,
  // since the start and since any alarm that named this member, unless there is nothing to compare.
  bool verified() const { return verified_; }

  void OnApplied();
  void OnSnapshot() { verified_ = true; }
  void Receive(MemberId from, const api::PeerMessage::Digest& digest);
  // Call it once in each step.
  void Advance();

 private:
  bool IsComparable() const;
  void ProposeCheck();
  // If `waited` is false, more digests may still arrive.
  void CompareDigests(bool waited);

  Context& context_;
  Proposals& proposals_;
  const HealthMonitor& health_;
  bool verified_ = false;
  bool proposing_ = false;
  Instant next_check_;
  // An unverified member asks for another check as soon as the leader has had time to compare.
  Instant retry_at_;
  // The latest check for which a digest has arrived, and when to stop waiting for the other
  // digests.
  LogIndex check_index_{};
  Instant compare_at_;
  // The term in which the first digest arrived, or zero if this member was not the leader then.
  Term collecting_in_{};
  std::map<MemberId, uint64_t> digests_;
};

}  // namespace quorate::replica
