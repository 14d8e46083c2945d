#pragma once

#include <map>
#include <optional>
#include <set>

#include "member/common/base/random.h"
#include "member/raft/leadership.h"
#include "member/raft/log.h"
#include "member/raft/types.h"

namespace quorate::raft {

// One member's part in Raft, with PreVote, CheckQuorum, ReadIndex, learners, leadership handover
// and membership changes of one server at a time. It has no I/O, clock or thread.
//
// The driver sets the time and feeds in what happened. Then it saves TakeWrite(), sends
// TakeOutput() and applies the log up to its commit index. It need not wait for a write before
// it sends: the core holds back whatever depends on one.
//
// It trusts no disk. A member whose log is in doubt helps elect only a candidate that has all that
// it may have lost, unless every voter agrees that none has more. A member whose committed entries
// the leader lacks takes nothing from that leader, and reports the fork.
class Core {
 public:
  enum class Role { kFollower, kPreCandidate, kCandidate, kLeader };

  Core(const Settings& settings, const api::HardState& state, Log log, Random& random, Time time);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  Role role() const { return role_; }
  Term term() const { return term_; }
  // Zero if there is none, or it is unknown.
  MemberId leader() const { return leader_; }
  const Log& log() const { return log_; }
  // Null unless this member leads. Any call that is not const may end the leadership.
  Leadership* leadership() { return leadership_ ? &*leadership_ : nullptr; }
  const Leadership* leadership() const { return leadership_ ? &*leadership_ : nullptr; }

  // Its log and a leader's have forked. Stop the member: it may hold the only true copy.
  bool forked() const { return forked_; }

  // Whether the current term is durable. Apply nothing before: after a crash, a leader of an
  // earlier term could then seem to contradict the state.
  bool term_saved() const { return !vote_unsaved_ && !vote_saving_; }

  void SetTime(Time time) { time_ = time; }
  // Fires the timers that are due. Call it a few times per heartbeat interval.
  void Tick();
  // This member has just been busy for `duration` with entries that the others must apply too.
  // They get as long again, and an election timeout, before their silence counts.
  void ExtendElectionTimeout(Duration duration);

  // The sender need not be in this member's configuration, which may be stale.
  void Receive(MemberId from, api::RaftMessage&& message);
  void OnConnected(MemberId peer);
  void OnDisconnected(MemberId peer);

  // Asks the leader to confirm a read. No answer comes if there is no leader or a message is
  // lost; ask again. An id must not be used for a later read, across restarts too.
  void RequestRead(uint64_t id);

  // Tells the leader, in time, how far this member's state machine has come.
  void SetApplied(LogIndex applied, bool serving);
  // While its disk is stalled, a member hands over leadership, and then neither answers nor
  // campaigns. So it counts towards no quorum that could not commit.
  void SetStalled(bool stalled);

  // Asks the leader to prefer another successor.
  void SetAvoidAsLeader(bool avoid) { avoid_as_leader_ = avoid; }

  // Whether a leader's snapshot may replace this member's state. If not, it has forked.
  bool AdmitSnapshot(const api::Position& position, const api::TermHistory& terms);

  // The state machine durably holds a snapshot that ends at `position`.
  void Restore(Position position, const api::Configuration& configuration,
               api::TermHistory terms = {});

  // Forgets entries that have been applied.
  void TrimThrough(LogIndex index) { log_.TrimThrough(index); }

  // What to make durable next. There is nothing until OnWritten has followed the last write.
  std::optional<api::LogWrite> TakeWrite();
  void OnWritten();

  // Has the next write save the commit index, even if there are no entries for it to go with.
  void SaveCommit() { commit_wanted_ = log_.committed() > saved_commit_; }
  Output TakeOutput();

 private:
  using Message = api::RaftMessage;

  // What a follower owes the leader of the current term.
  struct FollowerState {
    // The leader's own appends have shown the two logs to be the same this far.
    LogIndex matched{};
    LogIndex reported{};
    uint64_t round = 0;
    bool reply_due = false;
  };

  bool AcceptTerm(MemberId from, const Message& message);
  void OnVoteRequest(MemberId from, Term term, const Message::VoteRequest& request);
  void OnVoteReply(MemberId from, Term term, const Message::VoteReply& reply);
  void OnAppend(MemberId from, Message::Append& append);
  bool Contradicts(const Message::Append& append) const;
  void OnReadReply(const Message::ReadReply& reply);
  Message::AppendReply& StartAppendReply(MemberId to);

  void EnterTerm(Term term);
  void BecomeFollower(MemberId leader);
  void Campaign(Role role, bool transfer);
  void CountVotes();
  bool MayCampaign() const;
  bool HearsLeader() const;
  Duration RandomBetween(Duration least, Duration most);
  void ResetElectionTimer();
  void CampaignSoon();
  void FlushLeadership();

  const Settings settings_;
  Random& random_;
  Time time_;
  Log log_;
  Term term_;
  MemberId vote_;

  Role role_ = Role::kFollower;
  MemberId leader_{};
  Instant leader_heard_at_;
  Instant election_deadline_;
  Instant timeout_extended_until_;
  // For each voter that is for us, whether it is free of doubt.
  std::map<MemberId, bool> votes_;
  // Our voters, and those that a log in doubt names.
  std::set<MemberId> witnesses_;
  FollowerState follower_;
  std::optional<Leadership> leadership_;

  LogIndex applied_{};
  bool serving_ = false;
  bool avoid_as_leader_ = false;
  bool forked_ = false;
  // Set while the disk is stalled: when a leader stops waiting for its successor.
  std::optional<Instant> stalled_transfer_deadline_;

  Output out_;
  bool writing_ = false;
  // The term or the vote has changed, and is not yet handed out, or not yet durable.
  bool vote_unsaved_ = false;
  bool vote_saving_ = false;
  LogIndex saved_commit_{};
  bool commit_wanted_ = false;
};

}  // namespace quorate::raft
