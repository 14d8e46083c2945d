#include "tests/simulation/administrator.h"

#include <algorithm>

#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "tests/simulation/status_check.h"

namespace quorate::simulation {

Administrator::Administrator(Context& context, Tokens& tokens)
    : context_(context), dice_(context.dice), tokens_(tokens) {
  context.Repeat(milliseconds(150), [this] { RunExternalMembers(); });
}

void Administrator::RunExternalMembers() {
  for (const MemberId id : external_members_) {
    if (raft::FindMember(context_.Configuration(), id) == nullptr) continue;
    Machine& external = context_.world.machine(id);
    if (!external.on()) external.Start();
    if (external.on() && external.host().state() == host::Host::State::kBlank)
      external.Join(cluster_);
  }
}

void Administrator::ChangeAnything() {
  Machine* via = context_.AnyServing();
  if (via == nullptr || !tokens_.Prepare(*via)) return;
  cluster_ = via->host().cluster_id();
  Ask(*via, Choose(via->replica()->store().configuration()));
}

api::MembershipChange Administrator::Choose(const api::Configuration& configuration) {
  const auto& members = configuration.members();
  api::MembershipChange change;
  if (dice_.Chance(0.3)) change.set_expected_index(configuration.index());
  const auto learner = std::ranges::find(members, api::Member::LEARNER, &api::Member::role);
  if (learner != members.end() && dice_.Chance(0.7)) {
    change.set_promote(learner->id());
    return change;
  }
  // The operator needs one voter of its own to start from.
  const uint64_t leaving = dice_.Pick(members).id();
  const auto stays = [&](const api::Member& member) {
    return member.role() == api::Member::VOTER && member.id() != leaving &&
           !IsExternal(member.id());
  };
  if (dice_.Below(7) < members.size() && std::ranges::any_of(members, stays)) {
    change.set_remove(leaving);
    if (!IsExternal(leaving)) change.set_expected_index(configuration.index());
    return change;
  }
  Machine& external = context_.world.AddMachine();
  external_members_.insert(external.id());
  *change.mutable_add() =
      external.Describe(dice_.Chance(0.5) ? api::Member::LEARNER : api::Member::JOINING_VOTER);
  return change;
}

void Administrator::Ask(Machine& via, api::MembershipChange change) {
  change.set_request_id(fmt::format("by-hand-{}", ++asked_));
  context_.Trace("by hand:", fmt::format("{} add={:x} promote={:x} remove={:x}", via.name(),
                                         change.add().id(), change.promote(), change.remove()));
  const Tokens::Use use = tokens_.Pick();
  const bool relayed = via.host().leader() != via.id();
  via.replica()->ChangeMembership(
      use.caller(), change, [this, use, change, relayed](const auto& outcome) {
        // Only a leader checks the token, so a refusal for lack of a leader says nothing about the
        // token.
        if (!tokens_.CheckResult(use, outcome.status(), outcome.ok() && outcome->has_applied()))
          return;
        CheckOutcome(context_, change, *outcome);
        if (outcome->has_refused()) return refused_.push_back(change.request_id());
        if (relayed && change.has_promote())
          context_.Count("checked: promotions through a follower");
      });
}

bool Administrator::RemoveExternalMembers() {
  // A member that was started with --force-new-cluster goes first, because the quorum may need the
  // others until then.
  auto members = context_.Configuration().members();
  std::stable_partition(members.begin(), members.end(), [&](const api::Member& member) {
    return context_.safety().Disowns(MemberId{member.id()});
  });
  for (const api::Member& member : members) {
    if (!IsExternal(member.id())) continue;
    api::MembershipChange change;
    change.set_remove(member.id());
    Machine* via = context_.AnyServing();
    if (via != nullptr && tokens_.Prepare(*via)) Ask(*via, change);
    return false;
  }
  return true;
}

void Administrator::CheckReceipts() {
  std::map<std::string, uint64_t> applied;
  for (const auto& [index, configuration] : context_.safety().configurations()) {
    for (const api::Configuration::Receipt& receipt : configuration.receipts()) {
      const uint64_t first =
          applied.try_emplace(receipt.request_id(), receipt.index()).first->second;
      context_.Require(first == receipt.index(), "the change {} was applied twice",
                       receipt.request_id());
    }
  }
  for (const std::string& id : refused_) {
    context_.Require(!applied.contains(id), "the change {} was refused, and yet applied", id);
  }
}

}  // namespace quorate::simulation
