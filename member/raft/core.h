#pragma once

#include <map>
#include <optional>
#include <set>

#include "member/common/base/random.h"
#include "member/raft/leadership.h"
#include "member/raft/log.h"
#include "member/raft/types.h"

namespace quorate::raft {

// The Raft state machine of one member, with PreVote, CheckQuorum, ReadIndex, learners, leadership
// transfer and membership changes of one server at a time. It has no I/O, clock or thread.
//
// The driver sets the time and passes in the input. Then it saves TakeWrite(), sends TakeOutput()
// and applies the log up to the commit index. The driver need not wait for a write before it sends:
// the core holds back each message that depends on a write.
//
// The core does not trust disks. A member whose log is in doubt (see Log::Doubt) helps to elect
// only a candidate that has every entry which the member may have lost, unless all voters vote for
// that candidate. If the leader lacks entries that this member has committed, the member accepts
// nothing from that leader, and reports a fork.
class Core {
 public:
  enum class Role { kFollower, kPreCandidate, kCandidate, kLeader };

  Core(const Settings& settings, const api::HardState& state, Log log, Random& random, Time time);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  Role role() const { return role_; }
  Term term() const { return term_; }
  // Zero if no leader is known.
  MemberId leader() const { return leader_; }
  const Log& log() const { return log_; }
  // Null unless this member leads. Any call that is not const may end the leadership.
  Leadership* leadership() { return leadership_ ? &*leadership_ : nullptr; }
  const Leadership* leadership() const { return leadership_ ? &*leadership_ : nullptr; }

  // True if this member's log and a leader's log have forked. Stop the member: it may hold the only
  // correct copy.
  bool forked() const { return forked_; }

  // Whether the current term is durable. Apply nothing until it is. Otherwise, after a crash, a
  // leader of an earlier term could seem to contradict the state.
  bool term_saved() const { return !vote_unsaved_ && !vote_saving_; }

  void SetTime(Time time) { time_ = time; }
  // Fires the timers that are due. Call it a few times per heartbeat interval.
  void Tick();
  // Call it after this member was busy for `duration` with entries that its peers must apply too.
  // Their silence is then ignored for `duration` plus one election timeout.
  void ExtendElectionTimeout(Duration duration);

  // The sender need not be in this member's configuration, which may be stale.
  void Receive(MemberId from, api::RaftMessage&& message);
  void OnConnected(MemberId peer);
  void OnDisconnected(MemberId peer);

  // Asks the leader for a ReadIndex. No reply comes if there is no leader or a message is lost, so
  // the caller must retry. Never use an id for a later read, not even after a restart.
  void RequestRead(uint64_t id);

  // Sets the applied index that the next reply to the leader reports.
  void SetApplied(LogIndex applied, bool serving);
  // While its disk is stalled, a member transfers leadership, and then neither responds nor
  // campaigns. So the member is not counted in a quorum that could not commit.
  void SetStalled(bool stalled);

  // Asks the leader to prefer other members for a leadership transfer.
  void SetAvoidAsLeader(bool avoid) { avoid_as_leader_ = avoid; }

  // Whether a leader's snapshot may replace this member's state. If not, the logs have forked.
  bool AdmitSnapshot(const api::Position& position, const api::TermHistory& terms);

  // The state machine durably holds a snapshot that ends at `position`.
  void Restore(Position position, const api::Configuration& configuration,
               api::TermHistory terms = {});

  // Forgets entries that have been applied.
  void TrimThrough(LogIndex index) { log_.TrimThrough(index); }
  // A leader asks for those entries through PeerView::read_from.
  void SetOnDisk(DiskLog on_disk) { log_.SetOnDisk(on_disk); }
  // A leader passes this on to its followers.
  void SetNeededFrom(LogIndex index) { log_.SetNeededFrom(index); }
  // Whether a follower holds back its acknowledgements until more is applied.
  bool backlogged() const {
    return log_.bytes() >= settings_.max_follower_log_bytes && applied_ < log_.committed();
  }

  // What to make durable next. Returns nothing until OnWritten is called for the previous write.
  std::optional<api::LogWrite> TakeWrite();
  void OnWritten();

  // Makes the next write save the commit index, even if there are no entries to write.
  void SaveCommit() { commit_wanted_ = log_.committed() > saved_commit_; }
  Output TakeOutput();

 private:
  using Message = api::RaftMessage;

  // What a follower has learned from, and must report to, the leader of the current term.
  struct FollowerState {
    // The leader's own appends have shown that the two logs match up to this index.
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
  // The members that voted for us. The value is false if the member's log is in doubt.
  std::map<MemberId, bool> votes_;
  // Our voters, and the voters that the mark of any log in doubt names.
  std::set<MemberId> witnesses_;
  FollowerState follower_;
  std::optional<Leadership> leadership_;

  LogIndex applied_{};
  bool serving_ = false;
  bool avoid_as_leader_ = false;
  bool forked_ = false;
  // Set while the disk is stalled: the time at which a leader stops waiting for its transferee.
  std::optional<Instant> stalled_transfer_deadline_;

  Output out_;
  bool writing_ = false;
  // The term or the vote has changed. It is unsaved until TakeWrite, and saving until OnWritten.
  bool vote_unsaved_ = false;
  bool vote_saving_ = false;
  LogIndex saved_commit_{};
  bool commit_wanted_ = false;
};

}  // namespace quorate::raft
