#pragma once

#include <absl/container/btree_map.h>

#include "member/replica/context.h"
#include "member/replica/leader/lessor.h"

namespace quorate::replica {

// Forwards this member's keep-alives and time-to-live requests to the current leader, and retries
// until the leader responds. A repeated request does no harm.
class LeaseForwarder {
 public:
  using Response = api::PeerMessage::LeaseAnswer;

  LeaseForwarder(Context& context, Lessor& lessor);

  void Add(int64_t lease, bool renew, Reply<Response> reply);
  void Receive(const Response& response);
  void Tick();
  void FailAll(const absl::Status& status);

 private:
  struct Pending {
    api::PeerMessage::LeaseQuestion question;
    Instant deadline;
    Term asked_in{};
    Instant ask_again_at;
    Reply<Response> reply;
  };

  void Send(Pending& pending);
  void Finish(uint64_t id, absl::StatusOr<Response> response);

  Context& context_;
  Lessor& lessor_;
  // In order of arrival, and so of deadline.
  absl::btree_map<uint64_t, Pending> pending_;
  uint64_t last_id_;
};

}  // namespace quorate::replica
