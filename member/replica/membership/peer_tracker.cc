#include "member/replica/membership/peer_tracker.h"

#include "member/common/base/log.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

bool RecordsOtherIncarnation(const api::Configuration& configuration, MemberId id,
                             Incarnation incarnation) {
  const api::Member* member = raft::FindMember(configuration, id);
  return member != nullptr && member->incarnation() != 0 &&
         Incarnation{member->incarnation()} != incarnation;
}

std::string RemovedReason(MemberId id) {
  return fmt::format(
      "member {:x} was removed from the cluster; to bring this machine back, add a new member and "
      "give it a new data directory",
      Raw(id));
}

std::string Describe(const api::Configuration& configuration) {
  std::string text;
  for (const api::Member& member : configuration.members()) {
    text += fmt::format("{}{:x}:{}{}", text.empty() ? "" : ",", member.id(),
                        EscapedIfOdd(member.name()),
                        member.role() == api::Member::VOTER ? "" : "(learner)");
  }
  return text;
}

}  // namespace

std::optional<std::string> PeerTracker::RejectionReason(MemberId id,
                                                        Incarnation incarnation) const {
  const api::Configuration& committed = context_.store->configuration();
  if (raft::WasRemoved(committed, id)) return RemovedReason(id);
  if (RecordsOtherIncarnation(committed, id, incarnation)) {
    return fmt::format(
        "the cluster knows member {:x} with another data directory, so this directory may lack the "
        "member's votes; remove the member, and add a new member with a new data directory",
        Raw(id));
  }
  return std::nullopt;
}

std::optional<Rejection> PeerTracker::OwnRejection() const {
  if (context_.core.forked()) {
    return Rejection{Rejection::Kind::kForked,
                     fmt::format("its log, which is committed up to index {}, has forked from the "
                                 "leader's, as happens when other members start on wiped disks or "
                                 "on older copies",
                                 Raw(context_.core.log().committed()))};
  }
  if (std::optional<std::string> reason = RejectionReason(context_.self, incarnation_)) {
    return Rejection{Rejection::Kind::kRemoved, *std::move(reason)};
  }
  return notices_.rejection();
}

uint64_t PeerTracker::Epoch() const {
  const api::Configuration& applied = context_.store->configuration();
  return raft::FindMember(applied, context_.self) != nullptr ? applied.epoch() : 0;
}

bool PeerTracker::Admit(MemberId from, Incarnation incarnation, const api::PeerMessage& message) {
  const uint64_t epoch = Epoch();
  const bool other_epoch = epoch != 0 && message.epoch() != 0 && message.epoch() != epoch;
  if (other_epoch) notices_.OnPeerOfOtherCluster(from);
  if (message.has_dismissal()) {
    // The incarnation is zero if the member was removed before its incarnation was recorded.
    const Incarnation addressee{message.dismissal().incarnation()};
    if (addressee != incarnation_ && addressee != Incarnation{}) return false;
    if (other_epoch) {
      notices_.OnNoticeFromOtherCluster(message.dismissal());
    } else if (!HasWrongIncarnation(from, incarnation)) {
      notices_.OnNotice(from, message.dismissal(), epoch != 0 && message.epoch() == epoch);
    }
    return false;
  }
  std::optional<std::string> reason = RejectionReason(from, incarnation);
  if (!reason && other_epoch) reason = "another cluster runs under the same ids";
  if (reason) {
    SendRemovalNotice(from, incarnation, *std::move(reason));
    return false;
  }
  if (HasWrongIncarnation(from, incarnation) &&
      !MayReplaceRecordedIncarnation(from, incarnation, message))
    return false;
  if (message.epoch() != 0) notices_.OnPeerOfSameCluster(from);
  return true;
}

bool PeerTracker::HasWrongIncarnation(MemberId from, Incarnation incarnation) const {
  return RecordsOtherIncarnation(context_.core.log().configuration(), from, incarnation);
}

// A new member's first incarnation may be recorded only in an entry that never committed, and that
// member may now be the leader with a second disk. So accept its appends and vote requests. Its
// replies still do not count until that entry is replaced.
bool PeerTracker::MayReplaceRecordedIncarnation(MemberId from, Incarnation incarnation,
                                                const api::PeerMessage& message) const {
  const api::Configuration& committed = context_.core.log().committed_configuration();
  if (raft::IsVoter(committed, from) || RecordsOtherIncarnation(committed, from, incarnation))
    return false;
  return message.raft().has_append() || message.raft().has_vote_request() ||
         message.has_snapshot_chunk();
}

void PeerTracker::Probe(MemberId peer) const {
  api::PeerMessage message;
  message.mutable_probe();
  message.set_epoch(Epoch());
  context_.Send(peer, message);
}

void PeerTracker::SendRemovalNotice(MemberId id, Incarnation incarnation,
                                    std::string reason) const {
  api::PeerMessage message;
  message.set_epoch(Epoch());
  api::PeerMessage::Dismissal& notice = *message.mutable_dismissal();
  notice.set_incarnation(Raw(incarnation));
  notice.set_reason(std::move(reason));
  notice.set_term(Raw(context_.core.term()));
  *notice.mutable_removed() = context_.store->configuration().removed();
  *notice.mutable_terms() = context_.core.log().terms();
  context_.Send(id, message);
}

void PeerTracker::Update() {
  const api::Configuration& applied = context_.store->configuration();
  const api::Configuration& latest = context_.core.log().configuration();
  const raft::Position position{LogIndex{latest.index()}, context_.core.log().last().term};
  if (applied.index() == applied_index_ && position == latest_) return;
  if (applied.index() != applied_index_) {
    LogInfo("applied a configuration index={} members={}", applied.index(), Describe(applied));
  }
  applied_index_ = applied.index();
  latest_ = position;

  // Only the leader notifies a removed member on its own initiative. If that member requested its
  // own removal, the response then arrives before the notice, on the same connection.
  for (const api::Member& peer : peers_) {
    const MemberId id{peer.id()};
    if (context_.core.leadership() == nullptr || !raft::WasRemoved(applied, id)) continue;
    SendRemovalNotice(id, Incarnation{peer.incarnation()}, RemovedReason(id));
  }
  // A member whose removal is not applied yet stays connected, so that it can be notified.
  peers_.assign(latest.members().begin(), latest.members().end());
  for (const api::Member& member : applied.members()) {
    if (!raft::FindMember(latest, MemberId{member.id()})) peers_.push_back(member);
  }
  std::erase_if(peers_,
                [&](const api::Member& peer) { return MemberId{peer.id()} == context_.self; });
  context_.environment.transport.SetPeers(peers_);
}

// A member cannot know that its disk is an older copy. Only a leader that saw it earlier can.
void PeerTracker::ReportLosses() {
  const raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr) return reported_losses_.clear();
  for (const raft::PeerView& peer : leadership->Peers()) {
    if (peer.lost == LogIndex{} ||
        std::exchange(reported_losses_[peer.id], peer.lost) == peer.lost) {
      continue;
    }
    ++context_.stats.peer_losses;
    LogError(
        "a member lacks entries that it had acknowledged, and is sent them again; check its "
        "disk peer={:x} acknowledged={}",
        Raw(peer.id), Raw(peer.lost));
  }
}

void PeerTracker::Tick() {
  notices_.Tick();
  ReportLosses();
  if (context_.has_leader() || context_.now < next_probe_) return;
  next_probe_ = context_.now + context_.options.election_timeout;
  for (const api::Member& peer : peers_) Probe(MemberId{peer.id()});
}

}  // namespace quorate::replica
