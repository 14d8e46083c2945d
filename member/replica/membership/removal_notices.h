#pragma once

#include <map>
#include <optional>
#include <string>

#include "member/common/api/peer.pb.h"
#include "member/replica/context.h"

namespace quorate::replica {

// Why a member must stop permanently.
struct Rejection {
  enum class Kind {
    // The cluster has removed the member, or has recorded another incarnation for its id.
    kRemoved,
    // The member's log and the leader's log have forked.
    kForked,
    // Most voters now belong to another cluster with the same ids. The original may still return.
    kOtherCluster,
  };
  Kind kind;
  std::string reason;
};

// Decides whether to believe peers that say that this member was removed, or that have another
// history.
//
// A removed member is not sent the entry that removes it, so it has to believe a peer. But that
// peer may be stale, forced, or from an earlier cluster, and must never stop a majority. So a
// notice is accepted only if it comes from the leader, if this member has no data to lose, or if so
// many voters agree that the others could never elect a leader.
class RemovalNotices {
 public:
  explicit RemovalNotices(Context& context) : context_(context) {}

  // `same_epoch` says that the sender is known to share this member's history.
  void OnNotice(MemberId from, const api::PeerMessage::Dismissal& notice, bool same_epoch);
  // The sender has another history.
  void OnPeerOfOtherCluster(MemberId from);
  void OnNoticeFromOtherCluster(const api::PeerMessage::Dismissal& notice) {
    if (HasNothingToLose()) rejection_ = {Rejection::Kind::kRemoved, notice.reason()};
  }
  // The sender treats this member as part of its own cluster.
  void OnPeerOfSameCluster(MemberId from) {
    if (!context_.has_leader()) same_cluster_[from] = context_.now;
  }

  void Tick();

  const std::optional<Rejection>& rejection() const { return rejection_; }

 private:
  // When each peer last sent such a message.
  using LastHeard = std::map<MemberId, Instant>;

  bool HasNothingToLose() const;
  bool MajorityIsInOtherCluster() const;
  bool LeaveNoMajority(std::initializer_list<const LastHeard*> against) const;

  Context& context_;
  std::optional<Instant> leaderless_since_;
  LastHeard notifiers_;
  // Voters that, according to a notice, were removed too. They will never respond.
  LastHeard also_removed_;
  LastHeard other_cluster_;
  LastHeard same_cluster_;
  std::string reason_;
  Instant next_warning_;
  std::optional<Rejection> rejection_;
};

}  // namespace quorate::replica
