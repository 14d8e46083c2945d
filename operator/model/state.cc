#include "operator/model/state.h"

#include <array>

namespace quorate::model {

std::vector<Member> Everyone(const State& state) {
  std::vector<Member> everyone = state.members;
  for (const RetiredMember& retired_member : state.retired)
    everyone.push_back(retired_member.member);
  if (const Successor* successor = SuccessorOf(state)) everyone.push_back(successor->seed_member);
  return everyone;
}

bool IsFencedOff(const State& state) { return state.recovery && state.members.empty(); }

const Successor* SuccessorOf(const State& state) {
  return state.recovery && state.recovery->successor ? &*state.recovery->successor : nullptr;
}

bool IsTentative(const State& state, const Member& member) {
  const Successor* successor = SuccessorOf(state);
  return successor != nullptr && successor->seed_member.id == member.id && successor->tentative;
}

State StateFor(const State& state, const Member& member) {
  State own = state;
  const Successor* successor = SuccessorOf(state);
  if (successor != nullptr && successor->seed_member.id == member.id) {
    own.cluster_id = successor->cluster_id;
  }
  return own;
}

std::string_view Name(MemberPhase phase) {
  constexpr std::array kNames = {"Planned", "Joining", "Voter", "Dismissed", "Removed"};
  return kNames.at(Raw(phase));
}

std::string_view Name(Action action) {
  constexpr std::array kNames = {"Found", "AddLearner", "Promote", "Remove", "Restart"};
  return kNames.at(Raw(action));
}

std::string_view Name(OperationKind kind) {
  constexpr std::array kNames = {"Create",  "RecoverQuorum", "Restore",    "Grow",
                                 "Shrink",  "ReplaceMember", "MoveMember", "RemoveLearner",
                                 "Restart", "Spread"};
  return kNames.at(Raw(kind));
}

std::string_view Name(RestoreStage stage) {
  constexpr std::array kNames = {"Starting", "FindingPoint", "StoppingWrites",
                                 "Shipping", "Copying",      "Switching"};
  return kNames.at(Raw(stage));
}

}  // namespace quorate::model
