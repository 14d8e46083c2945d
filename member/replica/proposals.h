#pragma once

#include <absl/container/btree_map.h>

#include <string>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/leader/write_throttle.h"

namespace quorate::replica {

// Follows this member's commands from their callers to the leader's log, and back to an answer.
//
// A command is sent for one term, and no other term's leader takes it. Once an entry of a later
// term has been applied, a command that is still unanswered can never commit. Only then is it
// sent again, so a change of leader neither fails a write nor repeats one.
class Proposals {
 public:
  Proposals(Context& context, WriteThrottle& throttle);

  bool empty() const { return pending_.empty(); }
  void Add(api::Command command, Reply<api::Result> reply);
  // The same, however many wait: for upkeep that clients must not crowd out, and that bounds
  // itself.
  void AddUnbounded(api::Command command, Reply<api::Result> reply);
  // Takes another member's commands, if this one leads in their term.
  void Receive(api::PeerMessage::Proposals& proposals);

  // Hands the leader all that it does not have yet.
  void Flush();

  bool Awaits(const api::Command& command) const {
    return MemberId{command.origin()} == context_.self && pending_.contains(command.request());
  }
  void OnResult(store::CommandResult outcome);
  // An entry of `term` has been applied, and all the answers up to it have been given.
  void OnApplied(Term term);
  // A snapshot that ends in `term` may hold the effect of commands that were never seen applied.
  void OnSnapshot(Term term);

  void Expire();
  void FailAll(const absl::Status& status);

 private:
  struct Pending {
    std::string command;
    // Zero while no leader can have it.
    Term term{};
    Instant deadline;
    Reply<api::Result> reply;
  };
  struct Forwarded {
    std::string command;
    Instant deadline;
  };
  using Requests = absl::btree_map<uint64_t, Pending>;

  void Finish(Requests::iterator request, absl::StatusOr<api::Result> result);
  void MarkSent(Pending& pending) const;
  void AppendOwn(raft::Leadership& leadership);
  void AppendForwarded(raft::Leadership& leadership);
  void Forward();
  std::vector<Forwarded> TakeInbox();

  Context& context_;
  WriteThrottle& throttle_;
  // In order of arrival, and so of deadline.
  Requests pending_;
  uint64_t pending_bytes_ = 0;
  uint64_t last_request_;
  std::vector<uint64_t> unsent_;
  Term applied_term_{};

  // What the leader of `inbox_term_` has yet to append. It waits here during a handover, which
  // may yet be given up, and while writes are slowed.
  std::vector<Forwarded> inbox_;
  uint64_t inbox_bytes_ = 0;
  Term inbox_term_{};
};

}  // namespace quorate::replica
