#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "member/raft/log.h"
#include "member/raft/progress.h"
#include "member/raft/read_index.h"
#include "member/raft/types.h"

namespace quorate::raft {

// The time that the driver last gave to the core.
struct Time {
  Instant now;
  uint64_t wall_ms = 0;
};

// The state and the work of a leader, for one term.
class Leadership {
 public:
  // Opens the term with an empty entry. The references must outlive this object.
  Leadership(const Settings& settings, Term term, uint64_t term_id, Log& log, const Time& time);

  // False during a leadership transfer, so that the transferee can catch up.
  bool accepts_proposals() const;
  void Propose(std::string command);

  // Appends the changed configuration and returns its index. A request id that was seen before
  // returns the first change's index instead.
  [[nodiscard]] std::variant<LogIndex, api::Refusal> ProposeChange(
      const api::MembershipChange& change);

  // Asks the voter `target` to campaign as soon as it has the complete log. The transfer is
  // abandoned after one election timeout.
  void TransferLeadership(MemberId target);
  // The active voter with the longest log. Voters that are caught up and willing to lead are
  // preferred. The id is zero if no voter is active.
  PeerView BestTransferee() const;

  std::vector<PeerView> Peers() const;
  void OnSnapshotStored(MemberId peer, LogIndex index);
  // Answers PeerView::read_from with consecutive, committed entries. A late answer is ignored.
  void OnEntriesRead(MemberId peer, std::deque<api::Entry> entries);

 private:
  friend class Core;

  void Tick();
  bool HasQuorum() const;
  void OnAppendReply(MemberId from, const api::RaftMessage::AppendReply& reply);
  void OnConnected(MemberId peer);
  void OnDisconnected(MemberId peer);
  void RequestRead(MemberId from, uint64_t id) { read_index_.Request(from, id); }
  void MaybeCommit();
  void Flush(Output& out);

  void Append(api::Entry entry);
  void TrackMembers();
  Progress* Find(MemberId peer);

  const Settings& settings_;
  const Term term_;
  const uint64_t term_id_;
  Log& log_;
  const Time& time_;
  const LogIndex first_index_;
  std::map<MemberId, Progress> peers_;
  Instant next_heartbeat_;

  ReadIndexTracker read_index_;

  MemberId transferee_{};
  Instant transfer_deadline_;
  bool timeout_now_sent_ = false;
};

}  // namespace quorate::raft
