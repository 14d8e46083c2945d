#include "operator/plan/edits.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace quorate::plan {
namespace {

// Learners that fail for ever must not make the state outgrow its ConfigMap.
constexpr size_t kStepsKept = 40;

int FreeSlot(const State& state) {
  const MemberId replaced = state.operation->replaces;
  const auto taken = [&](int slot) {
    return std::ranges::any_of(state.members, [&](const Member& member) {
      return member.slot == slot && member.id != replaced && member.standing <= Standing::kVoter;
    });
  };
  const Member* predecessor = FindMember(state, replaced);
  if (predecessor != nullptr && !taken(predecessor->slot)) return predecessor->slot;
  int slot = 1;
  while (taken(slot)) ++slot;
  return slot;
}

Standing StandingIn(const Configuration& configuration, const Member& member) {
  if (const Seat* seat = FindSeat(configuration, member.id)) {
    if (seat->voter) return Standing::kVoter;
    if (member.standing == Standing::kVoter) return Standing::kDismissed;
    return member.standing == Standing::kPlanned ? Standing::kJoining : member.standing;
  }
  const bool may_yet_join =
      member.standing < Standing::kVoter && !configuration.removed.contains(member.id);
  return may_yet_join ? member.standing : Standing::kRemoved;
}

}  // namespace

void AddNewcomers(State& state, const Observed& observed, int count) {
  for (int i = 0; i < count; ++i) {
    state.members.push_back({.name = MemberName(observed.cluster, state.next_number++),
                             .id = MemberId{FreshId(observed, i)},
                             .slot = FreeSlot(state)});
  }
  state.operation->progressed_at = observed.now;
}

void Follow(State& state, const Configuration& configuration) {
  for (Member& member : state.members) member.standing = StandingIn(configuration, member);
}

SaveState RecordVerified(const Observed& observed, LogIndex index) {
  State state = *observed.state;
  Operation& operation = *state.operation;
  const VerifiedChange step{.action = operation.pending->action,
                            .member = NameOf(operation.pending->subject),
                            .index = index,
                            .confirmed_by = Confirming(observed)};
  if (operation.steps.size() >= kStepsKept) operation.steps.erase(operation.steps.begin());
  operation.steps.push_back(step);
  operation.pending.reset();
  operation.ineffective = 0;
  operation.progressed_at = observed.now;
  Follow(state, Current(observed));
  return {state, Notice{std::string(Name(step.action)),
                        fmt::format("{} {} at index {}, confirmed by {}", Name(step.action),
                                    step.member, Raw(index), fmt::join(step.confirmed_by, ", "))}};
}

uint64_t FreshId(const Observed& observed, int nth) {
  std::mt19937_64 ids(observed.entropy);
  ids.discard(nth);
  // The top bit gives every id sixteen digits.
  return ids() | uint64_t{1} << 63;
}

}  // namespace quorate::plan
