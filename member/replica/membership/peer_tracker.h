#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/membership/removal_notices.h"

namespace quorate::replica {

// Follows the configuration to decide which peers the transport dials, whose messages are accepted,
// and who is sent a removal notice (api::PeerMessage::Dismissal).
class PeerTracker {
 public:
  PeerTracker(Context& context, Incarnation incarnation)
      : context_(context), incarnation_(incarnation), notices_(context) {}

  // Whether `message` may be handled. Unknown senders are accepted, because our configuration may
  // be stale. A sender that was removed, or has another incarnation or epoch, is sent a removal
  // notice. Incoming removal notices are handled here.
  bool Admit(MemberId from, Incarnation incarnation, const api::PeerMessage& message);

  // The epoch for this member's messages. It is zero until the member has applied its own addition,
  // because earlier entries may come from before a --force-new-cluster, and have the old epoch.
  uint64_t Epoch() const;

  // Sends an empty message. If `peer` rejects this member, it responds with a removal notice.
  void Probe(MemberId peer) const;

  // Call it after applying entries.
  void Update();

  // Probes all peers while there is no leader, and reports peers that have lost entries.
  void Tick();

  // Set if this member must stop permanently.
  std::optional<Rejection> OwnRejection() const;

 private:
  // Whether the sender's incarnation differs from the recorded one. Wiped members can form their
  // own cluster under the old ids, and we must ignore what that cluster decides.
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
