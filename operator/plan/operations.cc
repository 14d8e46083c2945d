// Whether the operation under way still makes sense, and with which new members. Every operation
// has the same shape: some newcomers get a vote, and perhaps one voter is replaced by them.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "operator/model/wording.h"
#include "operator/plan/backoff.h"
#include "operator/plan/edits.h"
#include "operator/plan/loss.h"
#include "operator/plan/moves.h"
#include "operator/plan/redundancy.h"
#include "operator/plan/restarts.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::seconds kTimeToFindRoom(30);
constexpr int kMostFailuresIfOptional = 3;

// One that was asked to join keeps running until it is verified to be out: a promotion that is
// still on its way would make the cluster depend on it.
void Dismiss(State& state, MemberId joiner) {
  Member& member = *FindMember(state, joiner);
  member.phase =
      member.phase == MemberPhase::kPlanned ? MemberPhase::kRemoved : MemberPhase::kDismissed;
  state.operation->pending.reset();
}

std::optional<std::string> WhyUnfit(const Observed& observed, const Member& joiner) {
  // Nodes are often cordoned one after another. Only a repair is worth finishing on such a one.
  const Pod* pod = Find(observed.pods, joiner.name);
  if (observed.state->operation->kind == OperationKind::kMoveMember && pod != nullptr &&
      !pod->node.empty()) {
    if (std::optional<std::string> drain = DrainUnderLocalVolume(observed, joiner)) return drain;
  }
  if (std::optional<std::string> crowding = WhyCrowding(observed, joiner)) return crowding;
  const ConfigMember* entry = FindConfigMember(Current(observed), joiner.id);
  if (entry == nullptr) return CannotJoin(observed, joiner);
  if (const std::optional<Loss> loss = LossOf(observed, *entry)) return loss->reason;
  // It runs on when its claim is deleted, but a vote would make the cluster depend on that volume.
  if (const std::optional<Loss> loss = StorageLoss(observed, joiner)) return loss->reason;
  // The leader's word is enough against a learner. One that is only slow is kept.
  if (ProgressOf(observed, joiner.id).silent_for >= observed.cluster.spec.unreachable_for) {
    return Ailment(observed, joiner.name);
  }
  return std::nullopt;
}

bool IsLearnerAdvancing(const Observed& observed) {
  const ConfigMember* learner = FindLearner(Current(observed));
  if (learner == nullptr || RiskOfOperation(observed, /*with_joiners=*/true)) return false;
  const Progress progress = ProgressOf(observed, learner->id);
  return (progress.caught_up && Confirms(observed, learner->id)) ||
         (progress.active && !IsStalled(observed));
}

// A replacement that the cluster can do without is not waited for without end.
std::optional<std::string> WhyGiveUp(const Observed& observed, const Operation& operation) {
  const Backoff& backoff = observed.state->backoff;
  if (backoff.failures >= kMostFailuresIfOptional) return backoff.cause;
  const std::vector<Member> joiners = Joiners(*observed.state);
  if (joiners.empty() || IsLearnerAdvancing(observed)) return std::nullopt;
  const Pod* pod = Find(observed.pods, joiners.front().name);
  const bool no_room = operation.kind == OperationKind::kSpread && pod != nullptr &&
                       pod->node.empty() &&
                       observed.now - operation.progressed_at > kTimeToFindRoom;
  if (!no_room && !IsStalled(observed)) return std::nullopt;
  return Ailment(observed, joiners.front().name);
}

// Things have changed since the newcomers got their votes. A shrink then chooses who goes.
std::optional<std::string> WhyNotRemove(const Observed& observed, const Operation& operation) {
  if (JoinersWanted(observed, operation) > 0) return std::nullopt;
  const std::optional<Risk> risk = RiskOfOperation(observed, /*with_joiners=*/false);
  if (!risk) return std::nullopt;
  if (risk->may_pass && !IsStalled(observed) && !NextToReplace(observed)) return std::nullopt;
  return risk->message;
}

// Why `replaced` may stay after all.
std::optional<std::string> WhyKeep(const Observed& observed, const Operation& operation,
                                   const ConfigMember& replaced) {
  if (operation.kind == OperationKind::kShrink) {
    if (OthersHoldAQuorum(observed, replaced.id)) return std::nullopt;
    return "the other voters are no longer a quorum without it";
  }
  if (std::optional<std::string> why = WhyNotRemove(observed, operation)) return why;
  if (operation.kind == OperationKind::kSpread || !operation.request.empty()) {
    return WhyGiveUp(observed, operation);
  }
  if (operation.kind == OperationKind::kMoveMember) {
    if (WhyMove(observed, *FindMember(*observed.state, replaced.id))) return std::nullopt;
    return fmt::format("{} no longer needs to move", replaced.name);
  }
  if (!observed.cluster.spec.replace_members) return "member replacement was turned off";
  if (LossOf(observed, replaced) || !ProgressOf(observed, replaced.id).active) return std::nullopt;
  return fmt::format("{} came back", NameOf(replaced));
}

// The quorum needs the replaced voter, and no newcomer can get a vote to relieve it.
bool IsIndispensable(const Observed& observed, const Operation& operation) {
  const bool no_vote_to_give =
      JoinersWanted(observed, operation) == 0 || CountVoters(Current(observed)) >= kMostVoters;
  return no_vote_to_give && !OthersHoldAQuorum(observed, operation.replaces);
}

// It adds no member, and removes no voter but one that a person has named under the alarm.
bool MayRunUnderCorruption(const Operation& operation) {
  return operation.kind == OperationKind::kRemoveLearner ||
         (operation.kind == OperationKind::kShrink && !operation.request.empty());
}

// A move that finds no room must not hold up one that saves a member's data.
std::optional<std::string> WhyMakeWayForRescue(const Observed& observed,
                                               const Operation& operation) {
  const Member* moving = FindMember(*observed.state, operation.replaces);
  if (operation.kind != OperationKind::kMoveMember || moving == nullptr) return std::nullopt;
  if (StorageLoss(observed, *moving) || IsLearnerAdvancing(observed)) return std::nullopt;
  const std::optional<Move> rescue = NextRescue(observed);
  if (!rescue || JoinersWanted(observed, operation) == 0) return std::nullopt;
  return "another move goes first: " + rescue->reason;
}

std::optional<std::string> WhyCallOff(const Observed& observed, const Operation& operation) {
  if (!operation.called_off.empty()) return std::nullopt;
  if (operation.kind == OperationKind::kRestart) return WhyInterruptRestarts(observed);
  if (IsCorruptionUnresolved(observed) && !MayRunUnderCorruption(operation)) {
    return "a CORRUPT alarm names no member";
  }
  const ConfigMember* replaced = FindConfigMember(Current(observed), operation.replaces);
  const std::optional<Loss> handled = replaced ? LossOf(observed, *replaced) : std::nullopt;
  if (replaced != nullptr) {
    if (std::optional<std::string> why = WhyKeep(observed, operation, *replaced)) return why;
  }

  const std::optional<Loss> waiting = NextToReplace(observed, operation.replaces);
  if (!waiting) return WhyMakeWayForRescue(observed, operation);
  const bool down = !ProgressOf(observed, waiting->member).active;
  if (down && replaced != nullptr && IsIndispensable(observed, operation)) {
    return "a repair goes first: " + waiting->reason;
  }

  // Newcomers that are stuck give way to a repair that has a better chance.
  const bool adds = !Joiners(*observed.state).empty() || JoinersWanted(observed, operation) > 0;
  if (!adds || IsLearnerAdvancing(observed)) return std::nullopt;
  const bool repairing = operation.kind == OperationKind::kReplaceMember && replaced != nullptr;
  if (repairing && (!waiting->in_place || (handled && handled->in_place))) return std::nullopt;
  return "a repair goes first: " + waiting->reason;
}

int MissingJoiners(const Observed& observed) {
  const State& state = *observed.state;
  if (!state.operation) return 0;
  return JoinersWanted(observed, *state.operation) - std::ssize(Joiners(state));
}

}  // namespace

std::optional<Step> CallOffOperation(const Observed& observed) {
  if (!observed.state->operation) return std::nullopt;
  const std::optional<std::string> why = WhyCallOff(observed, *observed.state->operation);
  if (!why) return std::nullopt;
  State state = *observed.state;
  for (const Member& joiner : Joiners(state)) Dismiss(state, joiner.id);
  state.operation->called_off = *why;
  state.operation->replaces = {};
  state.operation->restarts = {};
  state.operation->old_pod.clear();
  state.operation->pending.reset();
  return SaveState{state, Event{"CalledOff", fmt::format("{} is called off: {}",
                                                         Name(state.operation->kind), *why)}};
}

std::optional<Step> DismissJoiner(const Observed& observed) {
  if (!observed.state->operation) return std::nullopt;
  State state = *observed.state;
  const std::vector<Member> joiners = Joiners(state);
  for (const Member& joiner : joiners) {
    if (const std::optional<std::string> why = WhyUnfit(observed, joiner)) {
      Dismiss(state, joiner.id);
      CountFailedMember(state, observed.now, *why);
      return SaveState{state, Event{"MemberDismissed", *why, /*warning=*/true}};
    }
  }
  if (std::ssize(joiners) <= JoinersWanted(observed, *state.operation)) return std::nullopt;
  Dismiss(state, joiners.back().id);
  return SaveState{state, Event{"MemberDismissed", joiners.back().name + " is not needed"}};
}

std::optional<Step> PlanJoiners(const Observed& observed) {
  const int missing = MissingJoiners(observed);
  if (missing <= 0 || BackingOff(observed)) return std::nullopt;
  State state = *observed.state;
  AddJoiners(state, observed, missing);
  return SaveState{state};
}

std::optional<Step> AwaitBackoff(const Observed& observed) {
  if (MissingJoiners(observed) <= 0) return std::nullopt;
  return BackingOff(observed);
}

// The rules for changes have found nothing left to do.
std::optional<Step> FinishOperation(const Observed& observed) {
  if (!observed.state->operation) return std::nullopt;
  State state = *observed.state;
  const Operation finished = *state.operation;
  // Attempts to spread can fail every hour, and must not push all else out of the history.
  if (IsFailedSpread(finished)) {
    std::erase_if(state.history, [&](const Operation& earlier) {
      return IsFailedSpread(earlier) && earlier.destinations == finished.destinations;
    });
  }
  CloseOperation(state, observed.now);
  if (!finished.called_off.empty()) return SaveState{state};
  return SaveState{state,
                   Event{"Finished", fmt::format("{} finished with {}", Name(finished.kind),
                                                 CountedVoters(CountVoters(Current(observed))))}};
}

}  // namespace quorate::plan
