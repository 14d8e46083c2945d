#pragma once

#include <functional>
#include <list>
#include <memory>

#include "member/replica/context.h"
#include "member/replica/read_index_queue.h"

namespace quorate::replica {

// The leader's side of a membership change. It authorises the caller, has the Raft core validate
// and append the change, and responds once the change is applied. The requests of all members come
// here, including the leader's own, so every member gives the same response.
class ConfChangeHandler {
 public:
  using Respond = std::function<void(MemberId to, api::PeerMessage::ChangeReply reply)>;

  ConfChangeHandler(Context& context, ReadIndexQueue& read_index_queue, Respond respond)
      : context_(context), read_index_queue_(read_index_queue), respond_(std::move(respond)) {}

  void Receive(MemberId from, api::PeerMessage::ChangeRequest request);

  // Call it after applying entries.
  void Advance();

  // Promotes a member that was added as a voter and has now caught up.
  void PromoteJoiningVoters();

 private:
  struct PendingChange {
    MemberId from;
    api::PeerMessage::ChangeRequest request;
    // Until this time, the change waits for an earlier change to commit, and is not rejected.
    Instant wait_until;
    // A ReadIndex has confirmed that our state is current, so a rejection is not based on stale
    // data.
    bool confirmed = false;
    // Zero until the change is appended.
    LogIndex index{};
  };

  // Each returns whether the change is finished and can be forgotten.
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
