#include "member/replica/membership/conf_change_handler.h"

#include "member/common/base/errors.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

using api::Refusal;
using ChangeReply = api::PeerMessage::ChangeReply;

// etcd's API lists a joining voter as a voter, so promoting one must be refused as for a voter.
bool PromotesJoiner(const api::Configuration& configuration, const api::MembershipChange& change) {
  const api::Member* member = raft::FindMember(configuration, MemberId{change.promote()});
  return member != nullptr && member->role() == api::Member::JOINING_VOTER;
}

}  // namespace

void ConfChangeHandler::Receive(MemberId from, api::PeerMessage::ChangeRequest request) {
  const auto ticket = std::make_shared<Ticket>(Ticket{from, std::move(request)});
  tickets_.push_back(ticket);
  if (context_.core.leadership() == nullptr) return;
  read_index_queue_.Add([this, ticket](const absl::Status& status) {
    ticket->confirmed = status.ok();
    ticket->patience = context_.now + context_.options.election_timeout / 2;
    // The member that asked gives up by itself.
    if (!status.ok()) tickets_.remove(ticket);
  });
}

void ConfChangeHandler::Advance() {
  tickets_.remove_if([&](const std::shared_ptr<Ticket>& ticket) { return Advance(*ticket); });
}

bool ConfChangeHandler::Advance(Ticket& ticket) {
  if (ticket.index != LogIndex{}) return Conclude(ticket);
  raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr || Term{ticket.request.term()} != context_.core.term()) {
    return Refuse(ticket, raft::Refuse(Refusal::NOT_LEADER, "the leader has changed"));
  }
  return ticket.confirmed && Decide(ticket, *leadership);
}

bool ConfChangeHandler::Decide(Ticket& ticket, raft::Leadership& leadership) {
  const auto principal = context_.store->auth().Identify(ticket.request.caller());
  if (const absl::Status allowed = principal.ok() ? principal->RequireRoot() : principal.status();
      !allowed.ok()) {
    ChangeReply reply;
    reply.set_error_code(allowed.raw_code());
    reply.set_error_message(std::string(allowed.message()));
    return Send(ticket, std::move(reply));
  }
  const api::MembershipChange& change = ticket.request.change();
  if (PromotesJoiner(context_.store->configuration(), change)) {
    return Refuse(ticket, raft::Refuse(Refusal::NOT_A_LEARNER,
                                       "it was added as a voter, and needs no promotion"));
  }
  auto proposed = leadership.ProposeChange(change);
  if (Refusal* refusal = std::get_if<Refusal>(&proposed)) {
    const bool wait = refusal->reason() == Refusal::CHANGE_IN_PROGRESS &&
                      (context_.now < ticket.patience || !leadership.accepts_proposals());
    return !wait && Refuse(ticket, std::move(*refusal));
  }
  ticket.index = std::get<LogIndex>(proposed);
  context_.wake();
  return Conclude(ticket);
}

bool ConfChangeHandler::Conclude(const Ticket& ticket) {
  // The receipt, not the index, shows that it was this change that took effect.
  const api::Configuration& applied = context_.store->configuration();
  for (const api::Configuration::Receipt& receipt : applied.receipts()) {
    if (receipt.request_id() != ticket.request.change().request_id()) continue;
    ChangeReply reply;
    reply.mutable_outcome()->mutable_applied()->set_index(receipt.index());
    *reply.mutable_outcome()->mutable_applied()->mutable_configuration() = applied;
    return Send(ticket, std::move(reply));
  }
  // The member that asked sees the term change too, and asks the next leader.
  return Term{ticket.request.term()} != context_.core.term() || context_.applied() >= ticket.index;
}

bool ConfChangeHandler::Refuse(const Ticket& ticket, Refusal refusal) {
  ChangeReply reply;
  *reply.mutable_outcome()->mutable_refused() = std::move(refusal);
  return Send(ticket, std::move(reply));
}

bool ConfChangeHandler::Send(const Ticket& ticket, ChangeReply reply) {
  reply.set_id(ticket.request.id());
  answer_(ticket.from, std::move(reply));
  return true;
}

void ConfChangeHandler::PromoteJoiners() {
  raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr) return;
  for (const api::Member& member : context_.store->configuration().members()) {
    if (member.role() != api::Member::JOINING_VOTER) continue;
    api::MembershipChange change;
    change.set_promote(member.id());
    // A refusal means "not yet", and the next tick tries again.
    if (std::holds_alternative<LogIndex>(leadership->ProposeChange(change))) return;
  }
}

}  // namespace quorate::replica
