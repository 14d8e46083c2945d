#pragma once

#include <optional>
#include <set>

#include "member/base/random.h"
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

  void SetTime(Time time) { time_ = time; }
  // Fires the timers that are due. Call it a few times per heartbeat interval.
  void Tick();
  // This member has just been busy for `duration` with entries that the others must apply too.
  // They get as long again, and an election timeout, before their silence counts.
  void Excuse(Duration duration);

  // The sender need not be in this member's configuration, which may be stale.
  void Receive(MemberId from, api::RaftMessage&& message);
  void OnConnected(MemberId peer);
  void OnDisconnected(MemberId peer);

  // Asks the leader to confirm a read. No answer comes if there is no leader or a message is
  // lost; ask again. An id must not be used for a later read, across restarts too.
  void RequestRead(uint64_t id);

  // Tells the leader, in time, how far this member's state machine has come.
  void SetApplied(LogIndex applied, bool serving);
  // The state machine durably holds a snapshot that ends at `position`.
  void Restore(Position position, const api::Configuration& configuration);
  // Forgets entries that have been applied.
  void TrimThrough(LogIndex index) { log_.TrimThrough(index); }

  // What to make durable next. There is nothing until OnWritten has followed the last write.
  std::optional<api::LogWrite> TakeWrite();
  void OnWritten();
  Output TakeOutput();

 private:
  using Message = api::RaftMessage;

  // What a follower owes the leader of the current term.
  struct Following {
    LogIndex matched{};
    LogIndex reported{};
    uint64_t round = 0;
    bool reply_due = false;
  };

  bool AcceptTerm(MemberId from, const Message& message);
  void OnVoteRequest(MemberId from, Term term, const Message::VoteRequest& request);
  void OnVoteReply(MemberId from, Term term, const Message::VoteReply& reply);
  void OnAppend(MemberId from, Message::Append& append);
  Message::AppendReply& StartAppendReply(MemberId to);

  void EnterTerm(Term term);
  void BecomeFollower(MemberId leader);
  void Campaign(Role role, bool handover);
  void CountVotes();
  bool MayCampaign() const;
  bool HearsLeader() const;
  Duration Between(Duration least, Duration most);
  void ResetElectionTimer();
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
  Instant excused_until_;
  std::set<MemberId> votes_;
  Following following_;
  std::optional<Leadership> leadership_;

  LogIndex applied_{};
  bool serving_ = false;

  Output out_;
  bool writing_ = false;
  // The term or the vote has changed, and is not yet handed out, or not yet durable.
  bool vote_unsaved_ = false;
  bool vote_saving_ = false;
  LogIndex saved_commit_{};
};

}  // namespace quorate::raft
