#include "member/replica/membership/removal_notices.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

// In election timeouts: how long a notice stays valid, and how long this member's own majority gets
// to elect a leader. Without a leader, the member probes its peers once per election timeout.
constexpr int kNoticeTimeouts = 3;
constexpr Duration kOtherClusterWarningInterval = std::chrono::minutes(1);

}  // namespace

// A member that is not in its applied configuration has never voted. A member with no writes has
// lost its disk, or its cluster is just starting. Stopping such a member keeps wiped disks from
// forming a majority.
bool RemovalNotices::HasNothingToLose() const {
  const api::Configuration& applied = context_.store->configuration();
  if (raft::FindMember(applied, context_.self) == nullptr) return !context_.has_leader();
  if (context_.store->history().revision() > 1) return false;
  const raft::Log& log = context_.core.log();
  // Otherwise the wiped seed member of a cluster that has grown would lead an empty cluster.
  const bool lone_seed = applied.members_size() == 1 && applied.removed().empty();
  return lone_seed || (log.last().term <= Term{1} && !context_.has_leader());
}

void RemovalNotices::OnNotice(MemberId from, const api::PeerMessage::Dismissal& notice,
                              bool same_epoch) {
  const bool from_leader =
      from == context_.core.leader() && Term{notice.term()} == context_.core.term();
  if (!from_leader && !HasNothingToLose()) {
    if (context_.core.log().Contradicts(notice.terms())) return OnPeerOfOtherCluster(from);
    if (context_.has_leader()) return;
    reason_ = notice.reason();
    notifiers_[from] = context_.now;
    same_cluster_.erase(from);
    if (same_epoch) {
      for (const uint64_t id : notice.removed()) also_removed_[MemberId{id}] = context_.now;
    }
    if (!LeaveNoMajority({&notifiers_})) return;
  }
  rejection_ = {Rejection::Kind::kRemoved, notice.reason()};
}

void RemovalNotices::OnPeerOfOtherCluster(MemberId from) {
  if (!context_.has_leader()) other_cluster_[from] = context_.now;
  if (context_.now < next_warning_) return;
  next_warning_ = context_.now + kOtherClusterWarningInterval;
  LogWarning(
      "ignoring a peer whose cluster has the same ids, but was forced with --force-new-cluster, or "
      "bootstrapped at another time peer={:x}",
      Raw(from));
}

bool RemovalNotices::LeaveNoMajority(std::initializer_list<const LastHeard*> against) const {
  return !raft::HasMajority(context_.core.log().configuration(), [&](MemberId id) {
    return id == context_.self || std::ranges::none_of(against, [id](const LastHeard* heard) {
             return heard->contains(id);
           });
  });
}

// One peer is never enough: our configuration may be stale, and the real majority may need us.
bool RemovalNotices::MajorityIsInOtherCluster() const {
  return other_cluster_.size() > 1 &&
         raft::HasMajority(context_.core.log().configuration(),
                           [this](MemberId id) { return other_cluster_.contains(id); });
}

void RemovalNotices::Tick() {
  const Instant horizon = context_.now - kNoticeTimeouts * context_.options.election_timeout;
  for (LastHeard* heard : {&notifiers_, &also_removed_, &other_cluster_, &same_cluster_}) {
    std::erase_if(*heard,
                  [&](const auto& peer) { return context_.has_leader() || peer.second < horizon; });
  }
  if (context_.has_leader() || !leaderless_since_) leaderless_since_ = context_.now;
  if (*leaderless_since_ > horizon) return;

  // A process on an old disk can connect under the id of a peer that is also running.
  for (const auto& peer : same_cluster_) other_cluster_.erase(peer.first);
  if (!notifiers_.empty() && LeaveNoMajority({&notifiers_, &also_removed_})) {
    rejection_ = {Rejection::Kind::kRemoved, reason_};
  } else if (MajorityIsInOtherCluster()) {
    rejection_ = {Rejection::Kind::kOtherCluster,
                  "its peers belong to a cluster that has the same ids, but was forced with "
                  "--force-new-cluster, or bootstrapped at another time"};
  }
}

}  // namespace quorate::replica
