#pragma once

#include <list>
#include <optional>

#include "member/replica/context.h"
#include "member/replica/membership/conf_change_handler.h"
#include "member/replica/read_index_queue.h"

namespace quorate::replica {

// Forwards the membership changes that this member receives to the leader, and returns the outcome.
//
// Every change has a request id. If the term ends before the response arrives, the change is sent
// to the next leader, which finds the receipt or decides again. If no leader is elected soon, the
// caller is told that the outcome is unknown.
class ConfChangeForwarder {
 public:
  ConfChangeForwarder(Context& context, ReadIndexQueue& read_index_queue);

  ConfChangeHandler& handler() { return handler_; }

  // Success is reported once this member has applied the change, unless it removes this member.
  void Add(api::Caller caller, api::MembershipChange change, Reply<api::ChangeOutcome> reply);
  void Receive(api::PeerMessage::ChangeReply reply);

  // Call it after applying entries.
  void Advance();
  void FailAll(const absl::Status& status);

 private:
  struct Pending {
    // Its term is zero until it is sent.
    api::PeerMessage::ChangeRequest request;
    Instant deadline;
    // When this member last knew a leader, or when the request arrived.
    Instant leader_seen_at;
    std::optional<absl::StatusOr<api::ChangeOutcome>> outcome;
    Reply<api::ChangeOutcome> reply;
  };

  void Send(Pending& pending);
  std::optional<absl::StatusOr<api::ChangeOutcome>> FinalOutcome(const Pending& pending) const;

  Context& context_;
  ConfChangeHandler handler_;
  std::list<Pending> pending_;
};

}  // namespace quorate::replica
