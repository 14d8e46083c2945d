#pragma once

#include <functional>
#include <list>
#include <memory>

#include "member/replica/context.h"
#include "member/replica/read_index_queue.h"

namespace quorate::replica {

// The leader's side of a membership change: it authorises the caller, has the core validate and
// append the change, and answers once that is applied. Every member's requests come here, the
// leader's own too, so all get the same answer.
class ConfChangeHandler {
 public:
  using Respond = std::function<void(MemberId to, api::PeerMessage::ChangeReply reply)>;

  ConfChangeHandler(Context& context, ReadIndexQueue& read_index_queue, Respond respond)
      : context_(context), read_index_queue_(read_index_queue), respond_(std::move(respond)) {}

  void Receive(MemberId from, api::PeerMessage::ChangeRequest request);

  // Call it after applying entries.
  void Advance();

  // Gives a vote to a member that was added as a voter and has now caught up.
  void PromoteJoiningVoters();

 private:
  struct PendingChange {
    MemberId from;
    api::PeerMessage::ChangeRequest request;
    // Until then it waits for an earlier change to commit, rather than being refused.
    Instant wait_until;
    // A quorum has confirmed that our state is current, so a refusal based on it is true.
    bool confirmed = false;
    // Zero until the change is appended.
    LogIndex index{};
  };

  // Each returns whether the ticket is done with.
  bool Advance(PendingChange& pending);
  bool AuthorizeAndPropose(PendingChange& pending, raft::Leadership& leadership);
  bool RespondIfApplied(const PendingChange& pending);
  bool Refuse(const PendingChange& pending, api::Refusal refusal);
  bool Send(const PendingChange& pending, api::PeerMessage::ChangeReply reply);

  Context& context_;
  ReadIndexQueue& read_index_queue_;
  Respond respond_;
  std::list<std::shared_ptr<PendingChange>> pending_;
};

}  // namespace quorate::replica
