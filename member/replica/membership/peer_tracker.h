#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/membership/removal_notices.h"

namespace quorate::replica {

// Keeps this member's dealings with its peers in step with the configuration: whom the transport
// dials, whose messages count, and who is told that it no longer belongs.
class PeerTracker {
 public:
  PeerTracker(Context& context, Incarnation incarnation)
      : context_(context), incarnation_(incarnation), notices_(context) {}

  // Whether `message` may be handled. One from a member that we do not know may be: our
  // configuration can be stale. A sender that is out for good, or has another history, is told so.
  // It takes dismissals itself.
  bool Admit(MemberId from, Incarnation incarnation, const api::PeerMessage& message);

  // What this member's messages carry. It is zero until the member has applied its own addition,
  // since the log before that may go back to the cluster that this one was forced out of.
  uint64_t Epoch() const;

  // Gives `peer` the occasion to say that this member does not belong.
  void Probe(MemberId peer) const;

  // Call it after applying entries.
  void Update();

  // Probes all peers while there is no leader, and reports those that have lost entries.
  void Tick();

  // Why this member is out for good.
  std::optional<Rejection> OwnRejection() const;

 private:
  // Whether the sender has another disk than is on record. Wiped members can form a cluster of
  // their own under the old ids, and what that decides is nothing to us.
  bool HasWrongIncarnation(MemberId from, Incarnation incarnation) const;
  bool MayReplaceRecordedIncarnation(MemberId from, Incarnation incarnation,
                                     const api::PeerMessage& message) const;
  void ReportLosses();
  std::optional<std::string> RejectionReason(MemberId id, Incarnation incarnation) const;
  void SendRemovalNotice(MemberId id, Incarnation incarnation, std::string reason) const;

  Context& context_;
  const Incarnation incarnation_;
  std::vector<api::Member> peers_;
  uint64_t applied_index_ = 0;
  // An uncommitted configuration can be replaced by another of the same index.
  raft::Position latest_;
  Instant next_probe_;
  RemovalNotices notices_;
  std::map<MemberId, LogIndex> reported_losses_;
};

}  // namespace quorate::replica
