#pragma once

#include <map>
#include <optional>
#include <string>

#include "member/common/api/peer.pb.h"
#include "member/replica/context.h"

namespace quorate::replica {

// Why a member must stop for good.
struct Rejection {
  enum class Kind {
    // The cluster has removed it, or knows another disk under its id.
    kRemoved,
    // Its log and the leader's have forked.
    kForked,
    // Most of its voters belong to another cluster with the same ids. Its own may yet come back.
    kOtherCluster,
  };
  Kind kind;
  std::string reason;
};

// Weighs what peers say against this member: that it is removed, or that they have another history.
//
// A removed member is not sent the entry that removes it, so it has to take somebody's word. But a
// peer may be stale, forced or from an earlier cluster, and must never stop a majority. So the word
// counts only if it is the leader's, if the member has nothing to lose, or if so many voters agree
// that the rest could never elect a leader.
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
  // The sender takes this member for one of its own.
  void OnPeerOfSameCluster(MemberId from) {
    if (!context_.has_leader()) same_cluster_[from] = context_.now;
  }

  void Tick();

  const std::optional<Rejection>& rejection() const { return rejection_; }

 private:
  // When each peer last said so.
  using LastHeard = std::map<MemberId, Instant>;

  bool HasNothingToLose() const;
  bool MajorityIsInOtherCluster() const;
  bool LeaveNoMajority(std::initializer_list<const LastHeard*> against) const;

  Context& context_;
  std::optional<Instant> leaderless_since_;
  LastHeard notifiers_;
  // Voters that a notifier knows to be removed too, and that will never answer.
  LastHeard also_removed_;
  LastHeard other_cluster_;
  LastHeard same_cluster_;
  std::string reason_;
  Instant next_warning_;
  std::optional<Rejection> rejection_;
};

}  // namespace quorate::replica
