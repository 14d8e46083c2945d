#include "operator/plan/state_updates.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "operator/plan/busy_state.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/queries/agreement.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// Learners that fail for ever must not make the state outgrow its ConfigMap.
constexpr size_t kStepsKept = 40;
constexpr size_t kHistoryKept = 20;

// Two voters share a slot if a replacement was cancelled after its promotion. A replacement for
// either voter still takes that slot, since the only room may be on the old voter's node. But a
// Spread has found room elsewhere, so its new member gets a slot of its own.
bool IsSlotPassedOn(const BusyState& state, const Member& predecessor) {
  const bool spreading = state.operation().kind == OperationKind::kSpread;
  return ReplacementVotes(state, state.operation()) ||
         std::ranges::any_of(state.members, [&](const Member& other) {
           return other.slot == predecessor.slot && other.id != predecessor.id &&
                  (other.phase < MemberPhase::kVoter ||
                   (spreading && other.phase == MemberPhase::kVoter));
         });
}

int FreeSlot(const BusyState& state) {
  const MemberId replaced = state.operation().replaces;
  const Member* predecessor = FindMember(state, replaced);
  if (predecessor != nullptr && !IsSlotPassedOn(state, *predecessor)) return predecessor->slot;
  const auto taken = [&](int slot) {
    return std::ranges::any_of(state.members, [&](const Member& member) {
      return member.slot == slot && member.id != replaced && member.phase <= MemberPhase::kVoter;
    });
  };
  int slot = 1;
  while (taken(slot)) ++slot;
  return slot;
}

bool HoldsNoData(const WithState& cluster, const Member& member) {
  if (const Report* report = ReportFrom(cluster, member.id)) {
    return Raw(report->configuration.index) == 0;
  }
  const Pvc* pvc = Find(cluster.pvcs(), member.name);
  return pvc == nullptr || pvc->terminating || !pvc->bound;
}

MemberPhase PhaseOf(const WithLeader& cluster, const Member& member) {
  const Configuration& current = cluster.configuration();
  if (const ConfigMember* entry = FindConfigMember(current, member.id)) {
    if (entry->voter) return MemberPhase::kVoter;
    if (member.phase == MemberPhase::kVoter) return MemberPhase::kDismissed;
    return member.phase == MemberPhase::kPlanned ? MemberPhase::kJoining : member.phase;
  }
  if (current.removed.contains(member.id) || member.phase > MemberPhase::kVoter) {
    return MemberPhase::kRemoved;
  }
  // The member is not in the configuration, and never was. If the state says that it is a voter,
  // the leader may be the member with the old data.
  const bool never_joined = member.phase == MemberPhase::kVoter && HoldsNoData(cluster, member);
  return never_joined ? MemberPhase::kRemoved : member.phase;
}

void MoveToHistory(State& state, Operation finished, Time now) {
  finished.finished_at = now;
  finished.pending.reset();
  state.operation.reset();
  state.backoff = {};
  AppendBounded(kHistoryKept, state.history, finished);
}

}  // namespace

int NewMembersWanted(const WithLeader& cluster, const Operation& operation) {
  const bool adds_none = operation.kind == OperationKind::kShrink ||
                         operation.kind == OperationKind::kRemoveLearner ||
                         operation.kind == OperationKind::kRestart;
  if (adds_none || !operation.cancel_reason.empty()) return 0;
  return std::max(0, cluster.spec().replicas - StayingVoters(cluster, operation));
}

SaveState BeginOperation(const Idle& cluster, Operation operation) {
  const Event event{
      std::string(Name(operation.kind)), operation.reason,
      /*warning=*/operation.kind == OperationKind::kReplaceMember && operation.request.empty()};
  BusyState state = BusyState::Begin(cluster, std::move(operation));
  AddNewMembers(state, cluster, NewMembersWanted(cluster, state.operation()));
  Member* replaced = FindMember(state, state.operation().replaces);
  if (replaced == nullptr) return {state, event};
  const bool has_data =
      !DiskLoss(cluster, *FindConfigMember(cluster.configuration(), replaced->id));
  replaced->tolerance = has_data ? CurrentTolerance(cluster) : Tolerance();
  return {state, event, /*needs_live_read=*/true};
}

void AddNewMembers(BusyState& state, const Observed& observed, int count) {
  for (int i = 0; i < count; ++i) {
    state.members.push_back({.name = MemberName(observed.cluster, state.next_number++),
                             .id = MemberId{FreshId(observed, i)},
                             .slot = FreeSlot(state)});
  }
  state.operation().progressed_at = observed.now;
}

bool ReplacementVotes(const State& state, const Operation& operation) {
  const Member* replaced = FindMember(state, operation.replaces);
  return replaced != nullptr && std::ranges::any_of(state.members, [&](const Member& member) {
           return member.slot == replaced->slot && member.phase == MemberPhase::kVoter &&
                  std::ranges::count(operation.steps, member.name, &VerifiedChange::member) > 0;
         });
}

void SyncWithConfiguration(State& state, const WithLeader& cluster) {
  for (Member& member : state.members) {
    const MemberPhase before = std::exchange(member.phase, PhaseOf(cluster, member));
    if (member.phase == MemberPhase::kRemoved && before != MemberPhase::kRemoved) {
      member.unexamined = member.voted && !cluster.reports().contains(member.name);
    }
    if (member.phase != MemberPhase::kVoter) continue;
    member.voted = true;
    if (!state.operation || state.operation->replaces != member.id) member.tolerance = {};
  }
  const Configuration& current = cluster.configuration();
  state.config_index = current.index;
  // A rebuilt state knows nothing of a member whose PVC is gone, and must not reuse its name.
  for (const ConfigMember& entry : current.entries) {
    state.next_number =
        std::max(state.next_number, MemberNumber(cluster.resource(), entry.name) + 1);
  }
}

void AddStep(Operation& operation, const VerifiedChange& step) {
  AppendBounded(kStepsKept, operation.steps, step);
}

SaveState RecordVerified(const Busy& cluster, const MembershipChange& change, LogIndex index) {
  BusyState state(cluster);
  Operation& operation = state.operation();
  const VerifiedChange step{.action = change.action,
                            .member = NameOf(change.subject),
                            .index = index,
                            .confirmed_by = Confirming(cluster)};
  AddStep(operation, step);
  operation.pending.reset();
  operation.ineffective = 0;
  if (step.action == Action::kPromote) state.backoff = {};
  operation.progressed_at = cluster.now();
  SyncWithConfiguration(state, cluster);
  return {state, Event{std::string(Name(step.action)),
                       fmt::format("{} {} at index {}, confirmed by {}", Name(step.action),
                                   step.member, Raw(index), fmt::join(step.confirmed_by, ", "))}};
}

void TakeAncestry(State& state, const Report& report) {
  state.ancestry = report.backup.ancestry;
  state.ancestry_index = report.applied_index;
}

State CloseOperation(const BusyState& running, Time now) {
  State state = running;
  MoveToHistory(state, running.operation(), now);
  return state;
}

void CancelForNewCluster(State& state, Time now) {
  if (!state.operation) return;
  state.operation->cancel_reason = "a new cluster is bootstrapped";
  MoveToHistory(state, *state.operation, now);
}

State BareState(const Observed& observed, ClusterId id) {
  const Spec& spec = observed.cluster.spec;
  return {.cluster_id = id,
          .image = observed.default_image,
          .domain = observed.domain,
          .auth = spec.auth};
}

uint64_t FreshId(const Observed& observed, int nth) {
  std::mt19937_64 ids(observed.entropy);
  ids.discard(nth);
  // The top bit gives every id sixteen digits.
  return ids() | uint64_t{1} << 63;
}

}  // namespace quorate::plan
