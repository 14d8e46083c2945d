#include "member/raft/leadership.h"

#include <algorithm>

#include "member/common/base/check.h"
#include "member/raft/membership.h"

namespace quorate::raft {

Leadership::Leadership(const Settings& settings, Term term, uint64_t term_id, Log& log,
                       const Time& time)
    : settings_(settings),
      term_(term),
      term_id_(term_id),
      log_(log),
      time_(time),
      first_index_(log.last().index + 1),
      next_heartbeat_(time.now + settings.heartbeat_interval),
      read_index_(settings.self, term, first_index_) {
  Append({});
  TrackMembers();
}

bool Leadership::accepts_proposals() const {
  return transferee_ == MemberId{} && IsVoter(log_.configuration(), settings_.self);
}

void Leadership::Propose(std::string command) {
  api::Entry entry;
  entry.set_command(std::move(command));
  Append(std::move(entry));
}

void Leadership::Append(api::Entry entry) {
  entry.set_index(Raw(log_.last().index + 1));
  entry.set_term(Raw(term_));
  entry.set_term_id(term_id_);
  entry.set_time_ms(time_.wall_ms);
  log_.Append(std::move(entry));
}

std::variant<LogIndex, api::Refusal> Leadership::ProposeChange(
    const api::MembershipChange& change) {
  const api::Configuration& current = log_.configuration();
  for (const api::Configuration::Receipt& receipt : current.receipts()) {
    if (receipt.request_id() == change.request_id()) return LogIndex{receipt.index()};
  }
  // Until an entry of this term commits, a change by an earlier leader that we have never seen
  // could still commit. Two such changes can have majorities that do not overlap.
  if (log_.committed() < first_index_) {
    return Refuse(api::Refusal::CHANGE_IN_PROGRESS,
                  "the new leader has not committed anything yet");
  }
  if (LogIndex{current.index()} > log_.committed()) {
    return Refuse(api::Refusal::CHANGE_IN_PROGRESS,
                  fmt::format("the change at index {} is not committed yet", current.index()));
  }
  if (!accepts_proposals()) {
    return Refuse(api::Refusal::CHANGE_IN_PROGRESS, "a leadership transfer is in progress");
  }
  auto decision = DecideChange(current, change, Peers(), settings_);
  if (auto* refusal = std::get_if<api::Refusal>(&decision)) return std::move(*refusal);

  const LogIndex index = log_.last().index + 1;
  api::Entry entry;
  api::Configuration& next = *entry.mutable_configuration();
  next = std::get<api::Configuration>(std::move(decision));
  next.set_index(Raw(index));
  if (next.epoch() == 0) next.set_epoch(term_id_);
  if (!change.request_id().empty()) next.mutable_receipts()->rbegin()->set_index(Raw(index));
  Append(std::move(entry));
  TrackMembers();
  return index;
}

void Leadership::TrackMembers() {
  const api::Configuration& configuration = log_.configuration();
  std::erase_if(peers_, [&](const auto& peer) { return !FindMember(configuration, peer.first); });
  for (const api::Member& member : configuration.members()) {
    const MemberId id{member.id()};
    if (id != settings_.self) peers_.try_emplace(id, id, log_.last().index, time_.now);
  }
}

void Leadership::TransferLeadership(MemberId target) {
  QUORATE_CHECK(peers_.contains(target), "transferring leadership to an unknown member: id={:x}",
                Raw(target));
  transferee_ = target;
  timeout_now_sent_ = false;
  transfer_deadline_ = time_.now + settings_.election_timeout;
}

PeerView Leadership::BestTransferee() const {
  const auto rank = [](const PeerView& peer) {
    return std::pair(peer.caught_up && !peer.avoid_as_leader, peer.stored);
  };
  PeerView best;
  for (const PeerView& peer : Peers()) {
    if (peer.active && IsVoter(log_.configuration(), peer.id) && rank(peer) >= rank(best)) {
      best = peer;
    }
  }
  return best;
}

std::vector<PeerView> Leadership::Peers() const {
  std::vector<PeerView> views;
  views.reserve(peers_.size());
  for (const auto& [id, peer] : peers_) views.push_back(peer.View(log_, settings_, time_.now));
  return views;
}

Progress* Leadership::Find(MemberId peer) {
  const auto found = peers_.find(peer);
  return found == peers_.end() ? nullptr : &found->second;
}

void Leadership::OnSnapshotStored(MemberId peer, LogIndex index) {
  if (Progress* progress = Find(peer)) progress->OnSnapshotStored(index);
}

void Leadership::OnEntriesRead(MemberId peer, std::deque<api::Entry> entries) {
  if (Progress* progress = Find(peer)) progress->OnEntriesRead(std::move(entries));
}

void Leadership::OnConnected(MemberId peer) {
  if (Progress* progress = Find(peer)) progress->RequestHeartbeat();
}

void Leadership::OnDisconnected(MemberId peer) {
  if (Progress* progress = Find(peer)) progress->OnDisconnected();
}

void Leadership::OnAppendReply(MemberId from, const api::RaftMessage::AppendReply& reply) {
  Progress* progress = Find(from);
  if (progress == nullptr) return;
  progress->OnReply(reply, log_, time_.now);
  MaybeCommit();
}

void Leadership::Tick() {
  if (time_.now >= transfer_deadline_) transferee_ = {};
  for (auto& [id, peer] : peers_) peer.Tick(settings_, time_.now);
  if (time_.now < next_heartbeat_) return;
  next_heartbeat_ = time_.now + settings_.heartbeat_interval;
  for (auto& [id, peer] : peers_) peer.RequestHeartbeat();
}

bool Leadership::HasQuorum() const {
  return HasMajority(log_.configuration(), [&](MemberId id) {
    return id == settings_.self ||
           time_.now - peers_.at(id).heard_at() <= settings_.election_timeout;
  });
}

void Leadership::MaybeCommit() {
  const LogIndex candidate{MajorityValue(log_.configuration(), [&](MemberId id) {
    return Raw(id == settings_.self ? log_.durable() : peers_.at(id).stored());
  })};
  // A majority is not enough for an entry of an earlier term: a later leader could still
  // overwrite it (Raft paper, 5.4.2). It commits when an entry of our own term does.
  if (candidate >= first_index_) log_.CommitThrough(candidate);
}

void Leadership::Flush(Output& out) {
  const uint64_t round = read_index_.StartRoundIfNeeded();
  for (auto& [id, peer] : peers_) peer.Replicate(log_, settings_, term_, round, out);
  read_index_.Confirm(log_, peers_, out);
  const Progress* transferee = Find(transferee_);
  if (transferee != nullptr && !timeout_now_sent_ && transferee->stored() == log_.last().index) {
    timeout_now_sent_ = true;
    out.Send(transferee_, term_).mutable_take_over();
  }
}

}  // namespace quorate::raft
