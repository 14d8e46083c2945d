#include "member/replica/membership/conf_change_handler.h"

#include "member/common/base/errors.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

using api::Refusal;
using ChangeReply = api::PeerMessage::ChangeReply;

// etcd's API lists a joining voter as a voter, so promoting one must be refused as for a voter.
bool PromotesJoiningVoter(const api::Configuration& configuration,
                          const api::MembershipChange& change) {
  const api::Member* member = raft::FindMember(configuration, MemberId{change.promote()});
  return member != nullptr && member->role() == api::Member::JOINING_VOTER;
}

void CountPromotion(const api::ChangeOutcome& outcome, Stats& stats) {
  if (outcome.has_applied()) ++stats.promotions;
  if (outcome.has_refused() && outcome.refused().reason() != Refusal::NOT_LEADER) {
    ++stats.promotions_refused[outcome.refused().reason()];
  }
}

}  // namespace

void ConfChangeHandler::Receive(MemberId from, api::PeerMessage::ChangeRequest request) {
  const auto pending = std::make_shared<PendingChange>(PendingChange{from, std::move(request)});
  pending_.push_back(pending);
  if (context_.core.leadership() == nullptr) return;
  read_index_queue_.Add([this, pending](const absl::Status& status) {
    pending->confirmed = status.ok();
    pending->wait_until = context_.now + context_.options.election_timeout / 2;
    // The member that sent the request times it out.
    if (!status.ok()) pending_.remove(pending);
  });
}

void ConfChangeHandler::Advance() {
  pending_.remove_if(
      [&](const std::shared_ptr<PendingChange>& pending) { return Advance(*pending); });
}

bool ConfChangeHandler::Advance(PendingChange& pending) {
  if (pending.index != LogIndex{}) return RespondIfApplied(pending);
  raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr || Term{pending.request.term()} != context_.core.term()) {
    return Refuse(pending, raft::Refuse(Refusal::NOT_LEADER, "the leader has changed"));
  }
  return pending.confirmed && AuthorizeAndPropose(pending, *leadership);
}

bool ConfChangeHandler::AuthorizeAndPropose(PendingChange& pending, raft::Leadership& leadership) {
  const auto principal = context_.store->auth().Identify(pending.request.caller());
  if (const absl::Status allowed = principal.ok() ? principal->RequireRoot() : principal.status();
      !allowed.ok()) {
    ChangeReply reply;
    reply.set_error_code(allowed.raw_code());
    reply.set_error_message(std::string(allowed.message()));
    return Send(pending, std::move(reply));
  }
  const api::MembershipChange& change = pending.request.change();
  if (PromotesJoiningVoter(context_.store->configuration(), change)) {
    return Refuse(pending,
                  raft::Refuse(Refusal::NOT_A_LEARNER,
                               "the member was added as a voter, and is promoted automatically"));
  }
  auto proposed = leadership.ProposeChange(change);
  if (Refusal* refusal = std::get_if<Refusal>(&proposed)) {
    const bool wait = refusal->reason() == Refusal::CHANGE_IN_PROGRESS &&
                      (context_.now < pending.wait_until || !leadership.accepts_proposals());
    return !wait && Refuse(pending, std::move(*refusal));
  }
  pending.index = std::get<LogIndex>(proposed);
  context_.wake();
  return RespondIfApplied(pending);
}

bool ConfChangeHandler::RespondIfApplied(const PendingChange& pending) {
  // Only the receipt proves that this change took effect. Another entry may have taken its index.
  const api::Configuration& applied = context_.store->configuration();
  for (const api::Configuration::Receipt& receipt : applied.receipts()) {
    if (receipt.request_id() != pending.request.change().request_id()) continue;
    ChangeReply reply;
    reply.mutable_outcome()->mutable_applied()->set_index(receipt.index());
    *reply.mutable_outcome()->mutable_applied()->mutable_configuration() = applied;
    return Send(pending, std::move(reply));
  }
  // The member that sent the request sees the new term too, and asks the next leader.
  return Term{pending.request.term()} != context_.core.term() ||
         context_.applied() >= pending.index;
}

bool ConfChangeHandler::Refuse(const PendingChange& pending, Refusal refusal) {
  ChangeReply reply;
  *reply.mutable_outcome()->mutable_refused() = std::move(refusal);
  return Send(pending, std::move(reply));
}

bool ConfChangeHandler::Send(const PendingChange& pending, ChangeReply reply) {
  if (pending.request.change().has_promote()) CountPromotion(reply.outcome(), context_.stats);
  reply.set_id(pending.request.id());
  respond_(pending.from, std::move(reply));
  return true;
}

void ConfChangeHandler::PromoteJoiningVoters() {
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
