#include "member/replica/lease_forwarder.h"

#include "member/common/base/errors.h"

namespace quorate::replica {
namespace {

constexpr size_t kMaxPendingQueries = 16384;

}  // namespace

// The ids start at a random number, so that a response from before a restart matches no new query.
LeaseForwarder::LeaseForwarder(Context& context, Lessor& lessor)
    : context_(context), lessor_(lessor), last_id_(context.environment.random.Next() / 2) {}

void LeaseForwarder::Add(int64_t lease, bool renew, Reply<Response> reply) {
  if (pending_.size() >= kMaxPendingQueries) {
    // Still forward the renewal, so that a flood from other clients does not expire the lease.
    Pending renewal_only;
    renewal_only.question.set_lease(lease);
    renewal_only.question.set_renew(true);
    if (renew) Send(renewal_only);
    return reply(errors::TooManyRequests());
  }
  Pending& pending = pending_[++last_id_];
  pending.question.set_id(last_id_);
  pending.question.set_lease(lease);
  pending.question.set_renew(renew);
  pending.deadline = context_.now + context_.options.request_timeout();
  pending.reply = std::move(reply);
  Send(pending);
}

void LeaseForwarder::Send(Pending& pending) {
  if (!context_.has_leader()) return;
  pending.asked_in = context_.core.term();
  pending.ask_again_at = context_.now + 2 * context_.options.heartbeat_interval;
  if (context_.core.leader() == context_.self) {
    return lessor_.Query(context_.self, pending.question,
                         [this](const Response& response) { Receive(response); });
  }
  api::PeerMessage message;
  *message.mutable_lease_question() = pending.question;
  context_.Send(context_.core.leader(), message);
}

void LeaseForwarder::Receive(const Response& response) { Finish(response.id(), response); }

void LeaseForwarder::Tick() {
  if (context_.store->following().standby()) FailAll(store::StandbyRefusal());
  while (!pending_.empty() && pending_.begin()->second.deadline <= context_.now) {
    Finish(pending_.begin()->first,
           context_.has_leader() ? errors::TimedOut() : errors::NoLeader());
  }
  for (auto& [id, pending] : pending_) {
    if (pending.asked_in != context_.core.term() || context_.now >= pending.ask_again_at)
      Send(pending);
  }
}

void LeaseForwarder::FailAll(const absl::Status& status) {
  while (!pending_.empty()) Finish(pending_.begin()->first, status);
}

void LeaseForwarder::Finish(uint64_t id, absl::StatusOr<Response> response) {
  if (auto pending = pending_.extract(id)) pending.mapped().reply(std::move(response));
}

}  // namespace quorate::replica
