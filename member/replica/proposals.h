#pragma once

#include <absl/container/btree_map.h>

#include <optional>
#include <string>
#include <vector>

#include "member/replica/context.h"
#include "member/replica/leader/batch_pacer.h"
#include "member/replica/leader/write_throttle.h"

namespace quorate::replica {

// Sends this member's commands to the leader's log, and returns each result to its caller.
//
// A command is sent for one term, and only that term's leader accepts it. Once an entry of a later
// term is applied, a command that has no result yet can never commit. Only then is the command sent
// again, so a leader change neither fails a write nor repeats it.
class Proposals {
 public:
  Proposals(Context& context, WriteThrottle& throttle);

  bool empty() const { return pending_.empty(); }
  void Add(api::Command command, Reply<api::Result> reply);
  // Like Add, but ignores the queue's limit. For internal commands that clients must not starve.
  // The caller must limit their number.
  void AddUnbounded(api::Command command, Reply<api::Result> reply);
  // Accepts another member's commands, if this member is the leader of their term.
  void Receive(api::PeerMessage::Proposals& proposals);

  // Appends the unsent commands, or forwards them to the leader.
  void Flush();

  bool Awaits(const api::Command& command) const {
    return MemberId{command.origin()} == context_.self && pending_.contains(command.request());
  }
  void OnResult(store::CommandResult outcome, Instant now);
  // An entry of `term` has been applied, and the results of all entries up to it were delivered.
  void OnApplied(Term term);
  // A snapshot that ends in `term` may contain commands whose results this member never saw.
  void OnSnapshot(Term term);

  void Expire();
  void FailAll(const absl::Status& status);

 private:
  struct Pending {
    std::string command;
    api::Command::ActionCase action;
    // The term in which the command was sent. Zero while no leader can commit it.
    Term term{};
    Instant deadline;
    Reply<api::Result> reply;
    // The wait clock when the command was first sent, or began to wait for a leader.
    std::optional<RequestPhases> waits_at_start;
  };
  struct Forwarded {
    std::string command;
    Instant deadline;
  };
  using Requests = absl::btree_map<uint64_t, Pending>;

  void Finish(Requests::iterator request, absl::StatusOr<api::Result> result, Instant now);
  void MarkSent(Pending& pending) const;
  // Whether the leader waits for more commands. If so, a step follows in time.
  bool HoldsBatch();
  void AppendOwn(raft::Leadership& leadership);
  void AppendForwarded(raft::Leadership& leadership);
  void Forward();
  std::vector<Forwarded> TakeInbox();

  Context& context_;
  WriteThrottle& throttle_;
  BatchPacer pacer_;
  bool wake_due_ = false;
  // In order of arrival, and so of deadline.
  Requests pending_;
  uint64_t pending_bytes_ = 0;
  uint64_t last_request_;
  std::vector<uint64_t> unsent_;
  Term applied_term_{};

  // Forwarded commands that the leader of `inbox_term_` has not appended yet. They wait here while
  // writes are throttled, and during a leadership transfer, which may still be abandoned.
  std::vector<Forwarded> inbox_;
  uint64_t inbox_bytes_ = 0;
  Term inbox_term_{};
};

}  // namespace quorate::replica
