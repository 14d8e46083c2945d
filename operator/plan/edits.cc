#include "operator/plan/edits.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "operator/plan/loss.h"
#include "operator/plan/redundancy.h"

namespace quorate::plan {
namespace {

// Learners that fail for ever must not make the state outgrow its ConfigMap.
constexpr size_t kStepsKept = 40;
constexpr size_t kHistoryKept = 20;

// Two voters have one slot if a replacement got its vote and was then called off. The successor of
// either still takes that slot, since there may be no room for it but beside its predecessor. A
// Spread has found room elsewhere, and so ends the sharing.
bool IsSlotPassedOn(const State& state, const Member& predecessor) {
  const bool spreading = state.operation->kind == OperationKind::kSpread;
  return HeirVotes(state) || std::ranges::any_of(state.members, [&](const Member& other) {
           return other.slot == predecessor.slot && other.id != predecessor.id &&
                  (other.phase < MemberPhase::kVoter ||
                   (spreading && other.phase == MemberPhase::kVoter));
         });
}

int FreeSlot(const State& state) {
  const MemberId replaced = state.operation->replaces;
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

bool HoldsNoData(const Observed& observed, const Member& member) {
  if (const Report* report = ReportFrom(observed, member.id)) {
    return Raw(report->configuration.index) == 0;
  }
  const Pvc* pvc = Find(observed.pvcs, member.name);
  return pvc == nullptr || pvc->terminating || !pvc->bound;
}

MemberPhase PhaseOf(const Observed& observed, const Member& member) {
  const Configuration& current = Current(observed);
  if (const ConfigMember* entry = FindConfigMember(current, member.id)) {
    if (entry->voter) return MemberPhase::kVoter;
    if (member.phase == MemberPhase::kVoter) return MemberPhase::kDismissed;
    return member.phase == MemberPhase::kPlanned ? MemberPhase::kJoining : member.phase;
  }
  if (current.removed.contains(member.id) || member.phase > MemberPhase::kVoter) {
    return MemberPhase::kRemoved;
  }
  // The cluster has never heard of it. If it is said to be a voter, the leader may be the one with
  // the old data.
  const bool never_joined = member.phase == MemberPhase::kVoter && HoldsNoData(observed, member);
  return never_joined ? MemberPhase::kRemoved : member.phase;
}

}  // namespace

int JoinersWanted(const Observed& observed, const Operation& operation) {
  const bool adds_none = operation.kind == OperationKind::kShrink ||
                         operation.kind == OperationKind::kRemoveLearner ||
                         operation.kind == OperationKind::kRestart;
  if (adds_none || !operation.called_off.empty()) return 0;
  return std::max(0, observed.cluster.spec.replicas - StayingVoters(observed, operation));
}

SaveState BeginOperation(const Observed& observed, Operation operation) {
  const Event event{
      std::string(Name(operation.kind)), operation.reason,
      /*warning=*/operation.kind == OperationKind::kReplaceMember && operation.request.empty()};
  operation.started_at = observed.now;
  State state = *observed.state;
  state.operation = std::move(operation);
  AddJoiners(state, observed, JoinersWanted(observed, *state.operation));
  Member* replaced = FindMember(state, state.operation->replaces);
  if (replaced == nullptr) return {state, event};
  const bool has_data = !DiskLoss(observed, *FindConfigMember(Current(observed), replaced->id));
  replaced->tolerance = has_data ? CurrentTolerance(observed) : Tolerance();
  return {state, event, /*irrevocable=*/true};
}

void AddJoiners(State& state, const Observed& observed, int count) {
  for (int i = 0; i < count; ++i) {
    state.members.push_back({.name = MemberName(observed.cluster, state.next_number++),
                             .id = MemberId{FreshId(observed, i)},
                             .slot = FreeSlot(state)});
  }
  state.operation->progressed_at = observed.now;
}

bool HeirVotes(const State& state) {
  const Operation& operation = *state.operation;
  const Member* replaced = FindMember(state, operation.replaces);
  return replaced != nullptr && std::ranges::any_of(state.members, [&](const Member& member) {
           return member.slot == replaced->slot && member.phase == MemberPhase::kVoter &&
                  std::ranges::count(operation.steps, member.name, &VerifiedChange::member) > 0;
         });
}

void Follow(State& state, const Observed& observed) {
  for (Member& member : state.members) {
    const MemberPhase before = std::exchange(member.phase, PhaseOf(observed, member));
    if (member.phase == MemberPhase::kRemoved && before != MemberPhase::kRemoved) {
      member.unexamined = member.voted && !observed.reports.contains(member.name);
    }
    if (member.phase != MemberPhase::kVoter) continue;
    member.voted = true;
    if (!state.operation || state.operation->replaces != member.id) member.tolerance = {};
  }
  const Configuration& current = Current(observed);
  state.config_index = current.index;
  // A rebuilt state knows nothing of a member whose claim is gone, and must not reuse its name.
  for (const ConfigMember& entry : current.entries) {
    state.next_number = std::max(state.next_number, MemberNumber(observed.cluster, entry.name) + 1);
  }
}

void AddStep(Operation& operation, const VerifiedChange& step) {
  AppendKeeping(kStepsKept, operation.steps, step);
}

SaveState RecordVerified(const Observed& observed, LogIndex index) {
  State state = *observed.state;
  Operation& operation = *state.operation;
  const VerifiedChange step{.action = operation.pending->action,
                            .member = NameOf(operation.pending->subject),
                            .index = index,
                            .confirmed_by = Confirming(observed)};
  AddStep(operation, step);
  operation.pending.reset();
  operation.ineffective = 0;
  if (step.action == Action::kPromote) state.backoff = {};
  operation.progressed_at = observed.now;
  Follow(state, observed);
  return {state, Event{std::string(Name(step.action)),
                       fmt::format("{} {} at index {}, confirmed by {}", Name(step.action),
                                   step.member, Raw(index), fmt::join(step.confirmed_by, ", "))}};
}

void TakeAncestry(State& state, const Report& report) {
  state.ancestry = report.backup.ancestry;
  state.ancestry_index = report.applied_index;
}

void CloseOperation(State& state, Time now) {
  Operation finished = *std::exchange(state.operation, std::nullopt);
  finished.finished_at = now;
  finished.pending.reset();
  state.backoff = {};
  AppendKeeping(kHistoryKept, state.history, finished);
}

uint64_t FreshId(const Observed& observed, int nth) {
  std::mt19937_64 ids(observed.entropy);
  ids.discard(nth);
  // The top bit gives every id sixteen digits.
  return ids() | uint64_t{1} << 63;
}

}  // namespace quorate::plan
