#include "member/raft/core.h"

#include <algorithm>
#include <utility>

#include "member/raft/membership.h"

namespace quorate::raft {
namespace {

// Whether the entries follow `previous` one by one, as a leader of `term` would send them.
bool IsWellFormed(const api::RaftMessage::Append& append, Term term) {
  Position previous = Position::Of(append.previous());
  for (const api::Entry& entry : append.entries()) {
    const Position next = Position::Of(entry);
    if (next.index != previous.index + 1 || next.term < previous.term) return false;
    if (entry.has_configuration() && entry.configuration().index() != entry.index()) return false;
    previous = next;
  }
  return previous.term <= term;
}

}  // namespace

Core::Core(const Settings& settings, const api::HardState& state, Log log, Random& random,
           Time time)
    : settings_(settings),
      random_(random),
      time_(time),
      log_(std::move(log)),
      term_(Term{state.term()}),
      vote_(MemberId{state.vote()}) {
  // The state machine can reach the disk before the log does.
  if (log_.last().term > term_) EnterTerm(log_.last().term);
  log_.CommitThrough(std::min(LogIndex{state.commit()}, log_.last().index));
  saved_commit_ = log_.committed();
  CampaignSoon();
}

// PreVote makes an early campaign harmless, and members that start together are ready sooner.
void Core::CampaignSoon() {
  const bool alone =
      HasMajority(log_.configuration(), [&](MemberId id) { return id == settings_.self; });
  election_deadline_ = time_.now;
  if (!alone)
    election_deadline_ += RandomBetween(settings_.heartbeat_interval, settings_.election_timeout);
}

void Core::ExtendElectionTimeout(Duration duration) {
  timeout_extended_until_ =
      std::max(timeout_extended_until_, time_.now + duration + settings_.election_timeout);
  // Followers that were busy with the same entry must not all campaign at once.
  election_deadline_ = timeout_extended_until_ + RandomBetween({}, settings_.election_timeout);
}

void Core::SetStalled(bool stalled) {
  if (!stalled) {
    stalled_transfer_deadline_.reset();
    return CampaignSoon();
  }
  stalled_transfer_deadline_ = time_.now + settings_.election_timeout;
  const MemberId transferee = leadership_ ? leadership_->BestTransferee().id : MemberId{};
  if (transferee != MemberId{}) return leadership_->TransferLeadership(transferee);
  BecomeFollower({});
}

void Core::Tick() {
  if (stalled_transfer_deadline_ && (!leadership_ || time_.now >= *stalled_transfer_deadline_)) {
    BecomeFollower({});
  } else if (leadership_) {
    leadership_->Tick();
    if (!leadership_->HasQuorum() && time_.now >= timeout_extended_until_) BecomeFollower({});
  } else if (time_.now >= std::max(election_deadline_, timeout_extended_until_)) {
    BecomeFollower({});
    if (MayCampaign()) Campaign(Role::kPreCandidate, /*transfer=*/false);
  }
}

void Core::Receive(MemberId from, Message&& message) {
  if (from == settings_.self || forked_ || (stalled_transfer_deadline_ && !leadership_)) return;
  if (!AcceptTerm(from, message)) return;
  const Term term{message.term()};
  switch (message.body_case()) {
    case Message::kVoteRequest:
      return OnVoteRequest(from, term, message.vote_request());
    case Message::kVoteReply:
      return OnVoteReply(from, term, message.vote_reply());
    case Message::kAppend:
      return OnAppend(from, *message.mutable_append());
    case Message::kAppendReply:
      if (leadership_) leadership_->OnAppendReply(from, message.append_reply());
      return;
    case Message::kReadRequest:
      if (leadership_) leadership_->RequestRead(from, message.read_request().id());
      return;
    case Message::kReadReply:
      return OnReadReply(message.read_reply());
    case Message::kTakeOver:
      if (!leadership_ && MayCampaign()) Campaign(Role::kCandidate, /*transfer=*/true);
      return;
    case Message::BODY_NOT_SET:
      return;
  }
}

// Moves to the message's term if necessary. Returns whether the message must still be handled.
bool Core::AcceptTerm(MemberId from, const Message& message) {
  const Term term{message.term()};
  if (term < term_) {
    // Our term deposes a stale leader, and lets a stale candidate catch up.
    if (message.has_append() || message.has_vote_request()) {
      out_.Send(from, term_).mutable_vote_reply();
    }
    return false;
  }
  if (term == term_) return true;
  // A member that was partitioned or removed must not disrupt a working leader (thesis, 4.2.3).
  if (message.has_vote_request() && !message.vote_request().handover() && HearsLeader()) {
    return false;
  }
  // A pre-vote request and a granted pre-vote name a term that nobody has entered yet.
  if (message.vote_request().pre_vote()) return true;
  const Message::VoteReply& reply = message.vote_reply();
  if (reply.pre_vote() && (reply.granted() || reply.in_doubt())) return true;
  EnterTerm(term);
  BecomeFollower({});
  return true;
}

// A learner responds too: the candidate may learn of a promotion before the learner does.
void Core::OnVoteRequest(MemberId from, Term term, const Message::VoteRequest& request) {
  const Position theirs = Position::Of(request.last());
  const bool complete = theirs.Covers(log_.last()) && !log_.Contradicts(request.terms());
  const bool free = term > term_ || vote_ == from || (vote_ == MemberId{} && !HearsLeader());
  const bool given = complete && free;
  if (given && !request.pre_vote()) {
    vote_ = from;
    vote_unsaved_ = true;
    BecomeFollower({});
  }
  const bool in_doubt = log_.doubt() && !theirs.Covers(log_.doubt()->reach);
  Message::VoteReply& reply = *out_.Send(from, given ? term : term_).mutable_vote_reply();
  reply.set_granted(given && !in_doubt);
  reply.set_in_doubt(given && in_doubt);
  if (reply.in_doubt()) {
    for (const MemberId witness : log_.doubt()->witnesses) reply.add_witnesses(Raw(witness));
  }
  reply.set_pre_vote(request.pre_vote());
}

void Core::OnVoteReply(MemberId from, Term term, const Message::VoteReply& reply) {
  const bool wanted = reply.pre_vote() ? role_ == Role::kPreCandidate && term == Next(term_)
                                       : role_ == Role::kCandidate;
  if (!wanted) return;
  if (!reply.granted() && !reply.in_doubt()) {
    if (reply.pre_vote()) return;
    // After a successful pre-vote, a rejection means that there is another candidate. If that
    // candidate wins, we hear from it within a heartbeat. If the votes are split, waiting for the
    // full timeout is of no use.
    const Duration heartbeat = settings_.heartbeat_interval;
    election_deadline_ =
        std::min(election_deadline_, time_.now + RandomBetween(heartbeat, 3 * heartbeat));
    return;
  }
  votes_[from] = reply.granted();
  for (const uint64_t witness : reply.witnesses()) witnesses_.insert(MemberId{witness});
  CountVotes();
}

void Core::OnAppend(MemberId from, Message::Append& append) {
  // Only a wiped seed member meets another leader of its own term, and its peers will reject it.
  if (leadership_ || !IsWellFormed(append, term_)) return;
  forked_ = Contradicts(append);
  if (forked_) return BecomeFollower({});
  BecomeFollower(from);
  leader_heard_at_ = time_.now;
  follower_.reply_due |= append.wants_reply() || append.round() > follower_.round;
  follower_.round = std::max(follower_.round, append.round());
  log_.SetNeededFrom(LogIndex{append.needed_from()});
  // Committed entries may be trimmed already, and Contradicts has just compared them.
  const LogIndex settled = std::max(follower_.matched, log_.committed());

  const Position previous = Position::Of(append.previous());
  if (previous.index > settled && !log_.Contains(previous)) {
    Message::AppendReply::Mismatch& mismatch = *StartAppendReply(from).mutable_mismatch();
    mismatch.set_index(Raw(previous.index));
    const LogIndex hint = log_.LastPossibleMatch(previous);
    Position{hint, log_.TermAt(hint)}.CopyTo(*mismatch.mutable_hint());
    return;
  }
  for (api::Entry& entry : *append.mutable_entries()) {
    const Position position = Position::Of(entry);
    if (position.index > settled && !log_.Contains(position)) {
      log_.Append(std::move(entry));
    }
  }
  follower_.matched = std::max(follower_.matched, previous.index + append.entries_size());
  log_.CommitThrough(std::min(LogIndex{append.commit()}, follower_.matched));
}

bool Core::Contradicts(const Message::Append& append) const {
  api::Position position = append.previous();
  if (log_.Contradicts(position)) return true;
  for (const api::Entry& entry : append.entries()) {
    // Past the commit index, it is enough to check the first entry of each term.
    if (LogIndex{entry.index()} > log_.committed() && entry.term() == position.term() &&
        entry.term_id() == position.term_id()) {
      continue;
    }
    Position::Of(entry).CopyTo(position);
    position.set_term_id(entry.term_id());
    if (log_.Contradicts(position)) return true;
  }
  return false;
}

// The local state may serve the read only if the state is known to be part of the leader's history.
void Core::OnReadReply(const Message::ReadReply& reply) {
  const LogIndex index{reply.index()};
  if (index <= log_.committed() && follower_.matched < log_.committed()) return;
  out_.reads.push_back({reply.id(), index});
}

Core::Message::AppendReply& Core::StartAppendReply(MemberId to) {
  Message::AppendReply& reply = *out_.Send(to, term_).mutable_append_reply();
  reply.set_round(follower_.round);
  reply.set_applied(Raw(applied_));
  reply.set_serving(serving_);
  reply.set_avoid_as_leader(avoid_as_leader_);
  follower_.reply_due = false;
  return reply;
}

void Core::OnConnected(MemberId peer) {
  if (leadership_) leadership_->OnConnected(peer);
}

void Core::OnDisconnected(MemberId peer) {
  if (leadership_) return leadership_->OnDisconnected(peer);
  if (peer != leader_) return;
  // The leader's process has probably ended, so do not wait for the timeout. If the leader still
  // runs, the other followers hear from it and ignore our pre-vote.
  leader_ = {};
  election_deadline_ =
      time_.now + RandomBetween(settings_.heartbeat_interval / 4, 2 * settings_.heartbeat_interval);
}

void Core::RequestRead(uint64_t id) {
  if (leadership_) {
    leadership_->RequestRead(settings_.self, id);
  } else if (leader_ != MemberId{}) {
    out_.Send(leader_, term_).mutable_read_request()->set_id(id);
  }
}

void Core::SetApplied(LogIndex applied, bool serving) {
  follower_.reply_due |= serving != serving_;
  applied_ = applied;
  serving_ = serving;
}

bool Core::AdmitSnapshot(const api::Position& position, const api::TermHistory& terms) {
  forked_ = forked_ || log_.Contradicts(position) || log_.Contradicts(terms);
  return !forked_;
}

void Core::Restore(Position position, const api::Configuration& configuration,
                   api::TermHistory terms) {
  if (position.index <= log_.committed()) return;
  if (position.term > term_) EnterTerm(position.term);
  // A leader or candidate whose log lacks a committed entry is out of date.
  if (!log_.Contains(position)) {
    BecomeFollower(leadership_ ? MemberId{} : leader_);
    follower_.matched = {};
  }
  log_.Restore(position, configuration, std::move(terms));
}

void Core::EnterTerm(Term term) {
  term_ = term;
  vote_ = {};
  vote_unsaved_ = true;
  leader_ = {};
  follower_ = {};
}

void Core::BecomeFollower(MemberId leader) {
  role_ = Role::kFollower;
  leader_ = leader;
  leadership_.reset();
  ResetElectionTimer();
}

// A member whose own removal is not committed may hold the only log that can win. So it still
// campaigns, though its own vote does not count (thesis, 4.2.2).
bool Core::MayCampaign() const {
  return IsVoter(log_.configuration(), settings_.self) ||
         IsVoter(log_.committed_configuration(), settings_.self);
}

void Core::Campaign(Role role, bool transfer) {
  const bool pre_vote = role == Role::kPreCandidate;
  if (!pre_vote) {
    EnterTerm(Next(term_));
    vote_ = settings_.self;
  }
  role_ = role;
  votes_ = {{settings_.self, !log_.doubt()}};
  witnesses_.clear();
  if (const auto& doubt = log_.doubt())
    witnesses_.insert(doubt->witnesses.begin(), doubt->witnesses.end());
  ResetElectionTimer();
  for (const api::Member& member : log_.configuration().members()) {
    const MemberId id{member.id()};
    if (member.role() == api::Member::VOTER) witnesses_.insert(id);
    // Learners are asked too, because a log in doubt may have lost a learner's promotion.
    if (id == settings_.self) continue;
    Message::VoteRequest& request =
        *out_.Send(id, pre_vote ? Next(term_) : term_).mutable_vote_request();
    log_.last().CopyTo(*request.mutable_last());
    *request.mutable_terms() = log_.terms();
    request.set_pre_vote(pre_vote);
    request.set_handover(transfer);
  }
  CountVotes();
}

// There are two ways to win. A majority of votes that are not in doubt proves that we have every
// committed entry. Or all witnesses vote for us, so no member has a longer log. The entries in
// doubt were then torn by a power cut before they were acknowledged, unless most disks lost them.
void Core::CountVotes() {
  const auto not_in_doubt = [&](MemberId id) { return votes_.contains(id) && votes_.at(id); };
  const auto agrees = [&](MemberId id) { return votes_.contains(id); };
  if (!HasMajority(log_.configuration(), not_in_doubt) && !std::ranges::all_of(witnesses_, agrees))
    return;
  if (role_ == Role::kPreCandidate) return Campaign(Role::kCandidate, /*transfer=*/false);
  role_ = Role::kLeader;
  leader_ = settings_.self;
  leadership_.emplace(settings_, term_, random_.Next(), log_, time_);
}

bool Core::HearsLeader() const {
  return leadership_ ||
         (leader_ != MemberId{} && time_.now - leader_heard_at_ < settings_.election_timeout);
}

Duration Core::RandomBetween(Duration least, Duration most) {
  return least + Duration(random_.Next() % static_cast<uint64_t>((most - least).count() + 1));
}

void Core::ResetElectionTimer() {
  election_deadline_ =
      time_.now + RandomBetween(settings_.election_timeout, 2 * settings_.election_timeout);
}

std::optional<api::LogWrite> Core::TakeWrite() {
  // The commit index is normally saved together with entries. If it commits a configuration, it
  // gets a write of its own, so that the member still reports that configuration after a restart.
  const bool commit_due =
      commit_wanted_ || LogIndex{log_.committed_configuration().index()} > saved_commit_;
  if (writing_ || !(vote_unsaved_ || commit_due || log_.HasUnsaved())) return std::nullopt;
  writing_ = true;
  commit_wanted_ = false;
  vote_saving_ = std::exchange(vote_unsaved_, false);
  saved_commit_ = log_.committed();
  api::LogWrite write;
  write.mutable_state()->set_term(Raw(term_));
  write.mutable_state()->set_vote(Raw(vote_));
  write.mutable_state()->set_commit(Raw(saved_commit_));
  log_.TakeUnsaved(write);
  return write;
}

void Core::OnWritten() {
  writing_ = vote_saving_ = false;
  log_.OnSaved();
  if (leadership_) leadership_->MaybeCommit();
}

Output Core::TakeOutput() {
  // A crash must not make us forget a term or a vote that another member has heard of.
  if (vote_unsaved_ || vote_saving_) return {};
  if (leadership_) {
    FlushLeadership();
  } else if (leader_ != MemberId{}) {
    LogIndex stored = std::min(follower_.matched, log_.durable());
    if (backlogged()) stored = std::min(stored, follower_.reported);
    if (follower_.reply_due || stored > follower_.reported) {
      Message::AppendReply& reply = StartAppendReply(leader_);
      // The leader continues from this index, and its next append checks that the logs match.
      reply.set_matched(Raw(std::max(follower_.matched, log_.committed())));
      reply.set_stored(Raw(follower_.reported = stored));
    }
  }
  return std::exchange(out_, {});
}

void Core::FlushLeadership() {
  leadership_->Flush(out_);
  if (MayCampaign()) return;
  // Our removal is committed. A transfer saves the other members an election timeout.
  if (const MemberId transferee = leadership_->BestTransferee().id; transferee != MemberId{}) {
    out_.Send(transferee, term_).mutable_take_over();
  }
  BecomeFollower({});
}

}  // namespace quorate::raft
