#include "tests/simulation/status_check.h"

#include <algorithm>

#include "member/raft/membership.h"
#include "operator/model/names.h"
#include "operator/model/observed.h"

namespace quorate::simulation {
namespace {

// Null if there is none. A member that was added by hand has no name until it starts.
const api::Member* Named(const api::Configuration& configuration, const std::string& name) {
  for (const api::Member& member : configuration.members()) {
    if (member.name() == name || (member.name().empty() && model::Hex(member.id()) == name))
      return &member;
  }
  return nullptr;
}

bool MostHaveApplied(const machines::Safety& safety, const api::Configuration& configuration) {
  return raft::HasMajority(configuration, [&](MemberId id) {
    return safety.HasApplied(id, LogIndex{configuration.index()});
  });
}

bool Shows(const api::Configuration& configuration, const model::VerifiedChange& step) {
  const api::Member* subject = Named(configuration, step.member);
  if (step.action == model::Action::kRemove) return subject == nullptr;
  const bool learner = step.action == model::Action::kAddLearner;
  return subject != nullptr &&
         subject->role() == (learner ? api::Member::LEARNER : api::Member::VOTER);
}

void CheckStep(Context& context, const machines::Safety& safety,
               const model::VerifiedChange& step) {
  const api::Configuration* configuration = model::Find(safety.configurations(), step.index);
  const auto require = [&](bool holds, std::string_view fault) {
    context.Require(holds, "the status shows \"{} {}\" as verified at index {}, but {}",
                    Name(step.action), step.member, Raw(step.index), fault);
  };
  if (configuration == nullptr) return require(false, "no configuration was committed there");
  require(Shows(*configuration, step), "it had no effect");
  require(MostHaveApplied(safety, *configuration), "most voters have not applied it");
  const auto has_applied = [&](const std::string& name) {
    const api::Member* member = Named(*configuration, name);
    return member != nullptr && safety.HasApplied(MemberId{member->id()}, step.index);
  };
  require(step.action == model::Action::kRemove || has_applied(step.member),
          "that member has not applied it");
  require(std::ranges::all_of(step.confirmed_by, has_applied),
          "a member that it names has not applied it");
}

void CheckMembers(Context& context, const machines::Safety& safety, const model::Status& status,
                  const api::Configuration& committed) {
  context.Require(std::ssize(status.members) == committed.members_size(),
                  "the status lists {} members at index {}", status.members.size(),
                  committed.index());
  for (const model::MemberStatus& member : status.members) {
    context.Require(raft::FindMember(committed, member.id) != nullptr &&
                        member.voter == raft::IsVoter(committed, member.id),
                    "the status gives {} a role that it does not have at index {}", member.name,
                    committed.index());
    const LogIndex applied = member.applied_config_index;
    context.Require(applied == LogIndex{} || safety.HasApplied(member.id, applied),
                    "the status says that {} has applied index {}, which it has not", member.name,
                    Raw(applied));
  }
}

}  // namespace

bool Holds(const model::Status& status, std::string_view type) {
  return std::ranges::find(status.conditions, type, &model::Condition::type)->status == "True";
}

void CheckStatus(Context& context, const model::Spec& spec, const model::Status& status) {
  context.Count("checked: statuses");
  const machines::Safety& safety = context.SafetyOf(context.GenerationOf(status.cluster_id));
  if (status.operation) {
    for (const model::VerifiedChange& step : status.operation->steps)
      CheckStep(context, safety, step);
  }
  // The operation before a recovery or a restore may be that of another cluster id.
  const bool replaces_cluster =
      status.operation && (status.operation->kind == model::OperationKind::kRecoverQuorum ||
                           status.operation->kind == model::OperationKind::kRestore);
  if (!replaces_cluster && !status.history.empty() && !status.history.back().steps.empty())
    CheckStep(context, safety, status.history.back().steps.back());

  const bool ready = Holds(status, "Ready");
  const bool verified = Holds(status, "MembershipVerified");
  if (status.config_index == LogIndex{} && !ready && !verified) return;
  const api::Configuration* committed = model::Find(safety.configurations(), status.config_index);
  if (committed == nullptr) {
    return context.Require(false,
                           "the status shows a configuration at index {}, where none was committed",
                           Raw(status.config_index));
  }
  CheckMembers(context, safety, status, *committed);
  context.Require(!(ready || verified) || MostHaveApplied(safety, *committed),
                  "the status confirms index {}, which most voters have not applied",
                  committed->index());
  context.Require(
      !ready || (status.replicas == spec.replicas && committed->members_size() == spec.replicas),
      "the status says Ready with {} members, and the spec asks for {}", committed->members_size(),
      spec.replicas);
}

void CheckOutcome(Context& context, const api::MembershipChange& change,
                  const api::ChangeOutcome& outcome) {
  if (!outcome.has_applied()) return context.Count("checked: changes of membership refused");
  context.Count("checked: changes of membership applied");
  // A late call may reach a cluster that has been replaced.
  const MemberId subject{std::max({change.add().id(), change.promote(), change.remove()})};
  const machines::Safety& safety = context.SafetyOf(context.GenerationOf(subject));
  const uint64_t index = outcome.applied().index();
  const api::Configuration* committed = model::Find(safety.configurations(), LogIndex{index});
  const auto has_effect = [&] {
    if (change.has_add())
      return raft::FindMember(*committed, MemberId{change.add().id()}) != nullptr;
    if (change.has_promote()) return raft::IsVoter(*committed, MemberId{change.promote()});
    return raft::WasRemoved(*committed, MemberId{change.remove()});
  };
  context.Require(committed != nullptr && has_effect(),
                  "the change {} was said to be applied at index {}, and was not",
                  change.request_id(), index);
}

}  // namespace quorate::simulation
