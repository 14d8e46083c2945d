#include "member/replica/membership/conf_change_forwarder.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

constexpr size_t kMaxPending = 64;
constexpr size_t kMaxChangeBytes = 16 << 10;

}  // namespace

ConfChangeForwarder::ConfChangeForwarder(Context& context, ReadIndexQueue& read_index_queue)
    : context_(context),
      handler_(context, read_index_queue, [this](MemberId to, api::PeerMessage::ChangeReply reply) {
        if (to == context_.self) return Receive(std::move(reply));
        api::PeerMessage message;
        *message.mutable_change_reply() = std::move(reply);
        context_.Send(to, message);
      }) {}

void ConfChangeForwarder::Add(api::Caller caller, api::MembershipChange change,
                              Reply<api::ChangeOutcome> reply) {
  if (pending_.size() >= kMaxPending) return reply(errors::TooManyRequests());
  // Deeply nested unknown fields would make the log unreadable.
  change.DiscardUnknownFields();
  if (change.ByteSizeLong() > kMaxChangeBytes) return reply(errors::RequestTooLarge());
  if (change.request_id().empty()) {
    change.set_request_id(fmt::format("{:016x}", context_.environment.random.Next()));
  }
  Pending& pending =
      pending_.emplace_back(Pending{.deadline = context_.now + context_.options.request_timeout(),
                                    .leader_seen_at = context_.now,
                                    .reply = std::move(reply)});
  *pending.request.mutable_caller() = std::move(caller);
  *pending.request.mutable_change() = std::move(change);
}

void ConfChangeForwarder::Send(Pending& pending) {
  // A new id each time, so that a late rejection from an earlier leader is ignored.
  pending.request.set_id(context_.environment.random.Next());
  pending.request.set_term(Raw(context_.core.term()));
  context_.wake();
  if (context_.core.leader() == context_.self)
    return handler_.Receive(context_.self, pending.request);
  api::PeerMessage message;
  *message.mutable_change_request() = pending.request;
  context_.Send(context_.core.leader(), message);
}

void ConfChangeForwarder::Receive(api::PeerMessage::ChangeReply reply) {
  const auto pending = std::ranges::find_if(
      pending_, [&](const Pending& candidate) { return candidate.request.id() == reply.id(); });
  if (pending == pending_.end()) return;
  if (reply.error_code() != 0) {
    pending->outcome = absl::Status(absl::StatusCode{reply.error_code()}, reply.error_message());
  } else if (reply.outcome().refused().reason() != api::Refusal::NOT_LEADER) {
    pending->outcome = std::move(*reply.mutable_outcome());
  }
}

std::optional<absl::StatusOr<api::ChangeOutcome>> ConfChangeForwarder::FinalOutcome(
    const Pending& pending) const {
  const Duration leaderless = context_.now - pending.leader_seen_at;
  const Duration election = context_.options.election_timeout;
  const bool late = context_.now >= pending.deadline;
  if (pending.outcome) {
    if (!pending.outcome->ok() || !(*pending.outcome)->has_applied()) return pending.outcome;
    const api::ChangeOutcome::Applied& applied = (*pending.outcome)->applied();
    const bool visible = context_.applied() >= LogIndex{applied.index()} ||
                         raft::WasRemoved(applied.configuration(), context_.self);
    return visible || late || leaderless > election / 2 ? pending.outcome : std::nullopt;
  }
  if (pending.request.term() == 0) {
    if (leaderless <= 2 * election) return std::nullopt;
    api::ChangeOutcome outcome;
    *outcome.mutable_refused() = raft::Refuse(api::Refusal::NOT_LEADER, "there is no leader");
    return outcome;
  }
  // Long enough for a leadership transfer, or for the election that follows a closed connection.
  if (leaderless > election / 2) return errors::LeaderFailed();
  if (late) return errors::TimedOut();
  return std::nullopt;
}

void ConfChangeForwarder::Advance() {
  handler_.Advance();
  std::list<Pending> finished;
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto pending = next++;
    if (context_.has_leader()) {
      pending->leader_seen_at = context_.now;
      const bool current = Term{pending->request.term()} == context_.core.term();
      if (!pending->outcome && !current) Send(*pending);
    }
    if (auto outcome = FinalOutcome(*pending)) {
      pending->outcome = std::move(outcome);
      finished.splice(finished.end(), pending_, pending);
    }
  }
  for (Pending& pending : finished) pending.reply(*std::move(pending.outcome));
}

void ConfChangeForwarder::FailAll(const absl::Status& status) {
  for (Pending& pending : std::exchange(pending_, {})) {
    pending.reply(std::move(pending.outcome).value_or(status));
  }
}

}  // namespace quorate::replica
