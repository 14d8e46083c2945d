#include "operator/plan/membership/running_operation.h"

#include <fmt/core.h>

#include <utility>

#include "operator/model/wording.h"
#include "operator/plan/busy_state.h"
#include "operator/plan/membership/backoff.h"
#include "operator/plan/membership/moves.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/membership/rolling_restart.h"
#include "operator/plan/queries/agreement.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::seconds kTimeToFindRoom(30);
constexpr int kMaxFailuresIfOptional = 3;
// Well below the rate at which a learner receives the data of a busy cluster.
constexpr uint64_t kSlowestJoinBytesPerSecond = 16 << 20;

// A member that was asked to join keeps running until it is verified to be out: a promotion that is
// still in flight would make the cluster depend on it.
void Dismiss(BusyState& state, MemberId new_member) {
  Member& member = *FindMember(state, new_member);
  member.phase =
      member.phase == MemberPhase::kPlanned ? MemberPhase::kRemoved : MemberPhase::kDismissed;
  state.operation().pending.reset();
}

std::optional<std::string> WhyUnfit(const Busy& cluster, const Member& new_member) {
  // Nodes are often cordoned one after another. Only a repair is worth finishing on a cordoned
  // node.
  const Pod* pod = Find(cluster.pods(), new_member.name);
  if (cluster.operation().kind == OperationKind::kMoveMember && pod != nullptr &&
      !pod->node.empty()) {
    if (std::optional<std::string> drain = DrainUnderLocalVolume(cluster, new_member)) return drain;
  }
  if (std::optional<std::string> crowding = WhyCrowding(cluster, new_member)) return crowding;
  const ConfigMember* entry = FindConfigMember(cluster.configuration(), new_member.id);
  if (entry == nullptr) return CannotJoin(cluster, new_member);
  if (const std::optional<Loss> loss = LossOf(cluster, *entry)) return loss->reason;
  // The member still runs after its PVC is deleted, but a vote would make the cluster depend on
  // that volume.
  if (const std::optional<Loss> loss = StorageLoss(cluster, new_member)) return loss->reason;
  // For a learner, the leader's report of silence is enough. A learner that is only slow is kept.
  if (ProgressOf(cluster, new_member.id).silent_for >= cluster.spec().unreachable_for) {
    return UnhealthyReason(cluster, new_member.name);
  }
  return std::nullopt;
}

bool IsLearnerAdvancing(const Busy& cluster) {
  const ConfigMember* learner = FindLearner(cluster.configuration());
  if (learner == nullptr || RiskOfOperation(cluster, /*with_new_members=*/true)) return false;
  const Progress progress = ProgressOf(cluster, learner->id);
  // A learner shows no progress until it has its whole snapshot.
  const std::chrono::seconds time_to_copy(cluster.leader().used_bytes / kSlowestJoinBytesPerSecond);
  const bool in_time = cluster.now() - cluster.operation().progressed_at <=
                       cluster.spec().unreachable_for + time_to_copy;
  return (progress.caught_up && Confirms(cluster, learner->id)) || (progress.active && in_time);
}

// A replacement that the cluster can do without is given up if it keeps failing or stalls.
std::optional<std::string> WhyGiveUp(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  const Backoff& backoff = cluster.state().backoff;
  if (backoff.failures >= kMaxFailuresIfOptional) return backoff.cause;
  const std::vector<Member> new_members = NewMembers(cluster.state());
  if (new_members.empty() || IsLearnerAdvancing(cluster)) return std::nullopt;
  const Pod* pod = Find(cluster.pods(), new_members.front().name);
  const bool no_room = operation.kind == OperationKind::kSpread && pod != nullptr &&
                       pod->node.empty() &&
                       cluster.now() - operation.progressed_at > kTimeToFindRoom;
  if (!no_room && !IsOperationStuck(cluster)) return std::nullopt;
  return UnhealthyReason(cluster, new_members.front().name);
}

// The cluster has changed since the new members were promoted, so the removal would now lower the
// tolerance. The operation is cancelled, and a shrink then chooses which voter to remove.
std::optional<std::string> WhyNotRemove(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  if (NewMembersWanted(cluster, operation) > 0) return std::nullopt;
  const std::optional<Risk> risk = RiskOfOperation(cluster, /*with_new_members=*/false);
  if (!risk) return std::nullopt;
  if (risk->may_pass && !IsOperationStuck(cluster) && !NextToReplace(cluster)) return std::nullopt;
  return risk->message;
}

// Why `replaced` may stay after all.
std::optional<std::string> WhyKeep(const Busy& cluster, const ConfigMember& replaced) {
  const Operation& operation = cluster.operation();
  if (operation.kind == OperationKind::kShrink) {
    if (OthersHoldAQuorum(cluster, replaced.id)) return std::nullopt;
    return "the other voters are no longer a quorum without it";
  }
  if (std::optional<std::string> why = WhyNotRemove(cluster)) return why;
  if (operation.kind == OperationKind::kSpread || !operation.request.empty()) {
    return WhyGiveUp(cluster);
  }
  if (operation.kind == OperationKind::kMoveMember) {
    if (WhyMove(cluster, *FindMember(cluster.state(), replaced.id))) return std::nullopt;
    return fmt::format("{} no longer needs to move", replaced.name);
  }
  if (!cluster.spec().replace_members) return "member replacement was turned off";
  if (LossOf(cluster, replaced) || !ProgressOf(cluster, replaced.id).active) return std::nullopt;
  return fmt::format("{} came back", NameOf(replaced));
}

// The quorum needs the replaced voter, and no new member can be promoted to take its place.
bool IsIndispensable(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  const bool no_vote_to_give = NewMembersWanted(cluster, operation) == 0 ||
                               CountVoters(cluster.configuration()) >= kMaxVoters;
  return no_vote_to_give && !OthersHoldAQuorum(cluster, operation.replaces);
}

// The operation adds no member, and removes no voter except one that a person has named.
bool MayRunUnderCorruption(const Operation& operation) {
  return operation.kind == OperationKind::kRemoveLearner ||
         (operation.kind == OperationKind::kShrink && !operation.request.empty());
}

// A move that finds no room must not block a move that saves a member's data.
std::optional<std::string> WhyMakeWayForRescue(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  const Member* moving = FindMember(cluster.state(), operation.replaces);
  if (operation.kind != OperationKind::kMoveMember || moving == nullptr) return std::nullopt;
  if (StorageLoss(cluster, *moving) || IsLearnerAdvancing(cluster)) return std::nullopt;
  const std::optional<Move> rescue = NextMoveBeforeRestart(cluster);
  if (!rescue || NewMembersWanted(cluster, operation) == 0) return std::nullopt;
  return "another move goes first: " + rescue->reason;
}

std::optional<std::string> WhyCancel(const Busy& cluster) {
  const Operation& operation = cluster.operation();
  if (!operation.cancel_reason.empty()) return std::nullopt;
  if (operation.kind == OperationKind::kRestart) return WhyInterruptRestarts(cluster);
  if (IsCorruptionUnresolved(cluster) && !MayRunUnderCorruption(operation)) {
    return "a CORRUPT alarm names no member";
  }
  const ConfigMember* replaced = FindConfigMember(cluster.configuration(), operation.replaces);
  const std::optional<Loss> handled = replaced ? LossOf(cluster, *replaced) : std::nullopt;
  if (replaced != nullptr) {
    if (std::optional<std::string> why = WhyKeep(cluster, *replaced)) return why;
  }

  const std::optional<Loss> waiting = NextToReplace(cluster, operation.replaces);
  if (!waiting) return WhyMakeWayForRescue(cluster);
  const bool down = !ProgressOf(cluster, waiting->member).active;
  if (down && replaced != nullptr && IsIndispensable(cluster)) {
    return "a repair goes first: " + waiting->reason;
  }

  // New members that are stuck give way to a repair that has a better chance.
  const bool adds =
      !NewMembers(cluster.state()).empty() || NewMembersWanted(cluster, operation) > 0;
  if (!adds || IsLearnerAdvancing(cluster)) return std::nullopt;
  const bool repairing = operation.kind == OperationKind::kReplaceMember && replaced != nullptr;
  if (repairing && (!waiting->in_place || (handled && handled->in_place))) return std::nullopt;
  return "a repair goes first: " + waiting->reason;
}

int MissingNewMembers(const Busy& cluster) {
  return NewMembersWanted(cluster, cluster.operation()) - std::ssize(NewMembers(cluster.state()));
}

}  // namespace

std::optional<Step> CancelOperation(const Busy& cluster) {
  const std::optional<std::string> why = WhyCancel(cluster);
  if (!why) return std::nullopt;
  BusyState state(cluster);
  for (const Member& new_member : NewMembers(state)) Dismiss(state, new_member.id);
  state.operation().cancel_reason = *why;
  state.operation().replaces = {};
  state.operation().restarts = {};
  state.operation().old_pod.clear();
  state.operation().pending.reset();
  return SaveState{state, Event{"CalledOff", fmt::format("{} is cancelled: {}",
                                                         Name(state.operation().kind), *why)}};
}

std::optional<Step> DismissNewMember(const Busy& cluster) {
  BusyState state(cluster);
  const std::vector<Member> new_members = NewMembers(state);
  for (const Member& new_member : new_members) {
    if (const std::optional<std::string> why = WhyUnfit(cluster, new_member)) {
      Dismiss(state, new_member.id);
      CountFailedMember(state, cluster.now(), *why);
      return SaveState{state, Event{"MemberDismissed", *why, /*warning=*/true}};
    }
  }
  if (std::ssize(new_members) <= NewMembersWanted(cluster, state.operation())) return std::nullopt;
  Dismiss(state, new_members.back().id);
  return SaveState{state, Event{"MemberDismissed", new_members.back().name + " is not needed"}};
}

std::optional<Step> PlanNewMembers(const Busy& cluster) {
  const int missing = MissingNewMembers(cluster);
  if (missing <= 0 || BackingOff(cluster)) return std::nullopt;
  BusyState state(cluster);
  AddNewMembers(state, cluster, missing);
  return SaveState{state};
}

std::optional<Step> AwaitBackoff(const Busy& cluster) {
  if (MissingNewMembers(cluster) <= 0) return std::nullopt;
  return BackingOff(cluster);
}

Step FinishOperation(const Busy& cluster) {
  BusyState state(cluster);
  const Operation& finished = cluster.operation();
  // Attempts to spread can fail every hour, and must not push all else out of the history.
  if (IsFailedSpread(finished)) {
    std::erase_if(state.history, [&](const Operation& earlier) {
      return IsFailedSpread(earlier) && earlier.destinations == finished.destinations;
    });
  }
  const State closed = CloseOperation(state, cluster.now());
  if (!finished.cancel_reason.empty()) return SaveState{closed};
  return SaveState{
      closed, Event{"Finished", fmt::format("{} finished with {}", Name(finished.kind),
                                            CountedVoters(CountVoters(cluster.configuration())))}};
}

}  // namespace quorate::plan
