// What is to be achieved, and with which new members. Every operation has the same shape: some
// newcomers get a vote, and perhaps one voter is replaced by them.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "operator/plan/edits.h"
#include "operator/plan/loss.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

constexpr size_t kHistoryKept = 20;

// It follows the spec, so scaling in the middle of an operation changes that operation.
int NewcomersWanted(const Observed& observed, const Operation& operation) {
  const bool only_removes =
      operation.kind == OperationKind::kShrink || operation.kind == OperationKind::kRemoveLearner;
  if (only_removes || !operation.called_off.empty()) return 0;
  return std::max(0, observed.cluster.spec.replicas - StayingVoters(observed, operation));
}

Step Begin(const Observed& observed, OperationKind kind, const std::string& reason,
           MemberId replaces = {}) {
  State state = *observed.state;
  state.operation =
      Operation{.kind = kind, .reason = reason, .started_at = observed.now, .replaces = replaces};
  AddNewcomers(state, observed, NewcomersWanted(observed, *state.operation));
  return SaveState{state, Notice{std::string(Name(kind)), reason,
                                 /*warning=*/kind == OperationKind::kReplaceMember}};
}

std::string Resizing(const Observed& observed) {
  return fmt::format("from {} to {} voters", CountVoters(Current(observed)),
                     observed.cluster.spec.replicas);
}

// One that was asked to join keeps running until it is verified to be out: a promotion that is
// still on its way would make the cluster depend on it.
void Dismiss(State& state, MemberId newcomer) {
  Member& member = *FindMember(state, newcomer);
  member.standing =
      member.standing == Standing::kPlanned ? Standing::kRemoved : Standing::kDismissed;
  state.operation->pending.reset();
}

std::optional<std::string> WhyUnfit(const Observed& observed, const Member& newcomer) {
  const Seat* seat = FindSeat(Current(observed), newcomer.id);
  if (seat == nullptr) return CannotJoin(observed, newcomer);
  if (const std::optional<Loss> loss = LossOf(observed, *seat)) return loss->reason;
  // The leader's word is enough against a learner. One that is only slow is kept.
  if (ProgressOf(observed, newcomer.id).silent_for >= observed.cluster.spec.unreachable_for) {
    return Ailment(observed, newcomer.name);
  }
  return std::nullopt;
}

bool IsLearnerAdvancing(const Observed& observed) {
  const Seat* learner = FindLearner(Current(observed));
  if (learner == nullptr) return false;
  const Progress progress = ProgressOf(observed, learner->id);
  return (progress.caught_up && Confirms(observed, learner->id)) ||
         (progress.active && !IsStalled(observed));
}

std::optional<std::string> WhyCallOff(const Observed& observed, const Operation& operation) {
  const Seat* replaced = FindSeat(Current(observed), operation.replaces);
  const std::optional<Loss> handled = replaced ? LossOf(observed, *replaced) : std::nullopt;
  if (operation.kind == OperationKind::kReplaceMember && replaced != nullptr) {
    if (!observed.cluster.spec.replace_members) return "member replacement was turned off";
    if (!handled && ProgressOf(observed, replaced->id).active) {
      return fmt::format("{} came back", NameOf(*replaced));
    }
  }

  if (operation.kind == OperationKind::kMoveMember && replaced != nullptr &&
      !StorageLoss(observed, *FindMember(*observed.state, replaced->id))) {
    return fmt::format("the volume of {} is safe again", replaced->name);
  }

  // Newcomers that are stuck give way to a repair that has a better chance.
  if (Newcomers(*observed.state).empty() || IsLearnerAdvancing(observed)) return std::nullopt;
  const std::optional<Loss> waiting = NextToReplace(observed, operation.replaces);
  if (!waiting) return std::nullopt;
  const bool repairing = operation.kind == OperationKind::kReplaceMember && replaced != nullptr;
  if (repairing && (!waiting->in_place || (handled && handled->in_place))) return std::nullopt;
  return "a repair goes first: " + waiting->reason;
}

}  // namespace

// The operator owns the membership, and a cluster has room for one learner only.
std::optional<Step> BeginLearnerRemoval(const Observed& observed) {
  const Seat* learner = FindLearner(Current(observed));
  if (learner == nullptr) return std::nullopt;
  return Begin(observed, OperationKind::kRemoveLearner,
               fmt::format("learner {} is not part of the spec", NameOf(*learner)));
}

std::optional<Step> BeginShrink(const Observed& observed) {
  if (CountVoters(Current(observed)) <= observed.cluster.spec.replicas) return std::nullopt;
  return Begin(observed, OperationKind::kShrink, Resizing(observed));
}

std::optional<Step> BeginReplacement(const Observed& observed) {
  const std::optional<Loss> loss = NextToReplace(observed);
  if (!loss) return std::nullopt;
  return Begin(observed, OperationKind::kReplaceMember, loss->reason, loss->member);
}

std::optional<Step> BeginGrowth(const Observed& observed) {
  if (CountVoters(Current(observed)) >= observed.cluster.spec.replicas) return std::nullopt;
  return Begin(observed, OperationKind::kGrow, Resizing(observed));
}

// A member whose claim was deleted runs on, but would not survive a restart.
std::optional<Step> BeginMove(const Observed& observed) {
  for (const Member& member : observed.state->members) {
    if (member.standing != Standing::kVoter || !IsHealthy(observed, member.id)) continue;
    if (const std::optional<Loss> loss = StorageLoss(observed, member)) {
      return Begin(observed, OperationKind::kMoveMember, loss->reason, member.id);
    }
  }
  return std::nullopt;
}

std::optional<Step> CallOffOperation(const Observed& observed) {
  if (!observed.state->operation) return std::nullopt;
  const std::optional<std::string> why = WhyCallOff(observed, *observed.state->operation);
  if (!why) return std::nullopt;
  State state = *observed.state;
  for (const Member& newcomer : Newcomers(state)) Dismiss(state, newcomer.id);
  state.operation->called_off = *why;
  state.operation->replaces = {};
  state.operation->pending.reset();
  return SaveState{state, Notice{"CalledOff", fmt::format("{} is called off: {}",
                                                          Name(state.operation->kind), *why)}};
}

std::optional<Step> DismissNewcomer(const Observed& observed) {
  if (!observed.state->operation) return std::nullopt;
  State state = *observed.state;
  const std::vector<Member> newcomers = Newcomers(state);
  for (const Member& newcomer : newcomers) {
    if (const std::optional<std::string> why = WhyUnfit(observed, newcomer)) {
      Dismiss(state, newcomer.id);
      return SaveState{state, Notice{"MemberDismissed", *why, /*warning=*/true}};
    }
  }
  if (std::ssize(newcomers) <= NewcomersWanted(observed, *state.operation)) return std::nullopt;
  Dismiss(state, newcomers.back().id);
  return SaveState{state, Notice{"MemberDismissed", newcomers.back().name + " is not needed"}};
}

std::optional<Step> PlanNewcomers(const Observed& observed) {
  if (!observed.state->operation) return std::nullopt;
  State state = *observed.state;
  const int missing = NewcomersWanted(observed, *state.operation) - std::ssize(Newcomers(state));
  if (missing <= 0) return std::nullopt;
  AddNewcomers(state, observed, missing);
  return SaveState{state};
}

// The rules for changes have found nothing left to do.
std::optional<Step> FinishOperation(const Observed& observed) {
  if (!observed.state->operation) return std::nullopt;
  State state = *observed.state;
  Operation finished = *std::exchange(state.operation, std::nullopt);
  finished.finished_at = observed.now;
  finished.pending.reset();
  if (state.history.size() >= kHistoryKept) state.history.erase(state.history.begin());
  state.history.push_back(finished);
  if (!finished.called_off.empty()) return SaveState{state};
  return SaveState{state,
                   Notice{"Finished", fmt::format("{} finished with {} voters", Name(finished.kind),
                                                  CountVoters(Current(observed)))}};
}

}  // namespace quorate::plan
