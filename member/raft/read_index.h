#pragma once

#include <deque>
#include <map>

#include "member/raft/log.h"
#include "member/raft/progress.h"
#include "member/raft/types.h"

namespace quorate::raft {

// Where a leader confirms a ReadIndex (Raft thesis, 6.4). There is one object for each term.
//
// Every append carries a round number, which the follower repeats in its replies. Once a majority
// has replied to a round that started after a read was requested, this member was still the leader
// at the time of the request. Its commit index is then the read's ReadIndex.
//
// The reads themselves wait in replica/read_index_queue.h, on the member that received them.
class ReadIndexTracker {
 public:
  // `first_index` is the index of the leader's first entry in `term`.
  ReadIndexTracker(MemberId self, Term term, LogIndex first_index)
      : self_(self), term_(term), first_index_(first_index) {}

  // `from` may be the leader itself.
  void Request(MemberId from, uint64_t id);

  // Starts a new round if a request needs one. Returns the round that appends must carry.
  uint64_t StartRoundIfNeeded();

  // Adds to `out` the ReadIndex of each request whose round a majority has acknowledged.
  void Confirm(const Log& log, const std::map<MemberId, Progress>& peers, Output& out);

 private:
  struct PendingRead {
    uint64_t round;
    MemberId from;
    uint64_t id;
  };

  const MemberId self_;
  const Term term_;
  const LogIndex first_index_;
  uint64_t round_ = 0;
  std::deque<PendingRead> reads_;
};

}  // namespace quorate::raft
