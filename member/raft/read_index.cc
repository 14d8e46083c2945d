#include "member/raft/read_index.h"

#include "member/raft/membership.h"

namespace quorate::raft {

void ReadIndexTracker::Request(MemberId from, uint64_t id) {
  // Only a round that starts after the request proves that we were still the leader at that time.
  reads_.push_back({round_ + 1, from, id});
}

uint64_t ReadIndexTracker::StartRoundIfNeeded() {
  if (!reads_.empty()) round_ = reads_.back().round;
  return round_;
}

void ReadIndexTracker::Confirm(const Log& log, const std::map<MemberId, Progress>& peers,
                               Output& out) {
  // Before its own first commit, a leader's commit index may be behind its predecessor's.
  if (reads_.empty() || log.committed() < first_index_) return;
  const uint64_t confirmed = MajorityValue(log.configuration(), [&](MemberId id) {
    return id == self_ ? round_ : peers.at(id).round();
  });
  for (; !reads_.empty() && reads_.front().round <= confirmed; reads_.pop_front()) {
    const PendingRead& read = reads_.front();
    if (read.from == self_) {
      out.reads.push_back({read.id, log.committed()});
      continue;
    }
    api::RaftMessage::ReadReply& reply = *out.Send(read.from, term_).mutable_read_reply();
    reply.set_id(read.id);
    reply.set_index(Raw(log.committed()));
  }
}

}  // namespace quorate::raft
