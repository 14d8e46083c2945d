#include "operator/model/state.h"

#include <array>

namespace quorate::model {

std::vector<Member> AllMembers(const State& state) {
  std::vector<Member> all = state.members;
  for (const RetiredMember& retired_member : state.retired) {
    all.push_back(retired_member.member);
  }
  if (const NewCluster* new_cluster = NewClusterOf(state)) {
    all.push_back(new_cluster->seed_member);
  }
  return all;
}

bool IsFencedOff(const State& state) { return state.recovery && state.members.empty(); }

const NewCluster* NewClusterOf(const State& state) {
  return state.recovery && state.recovery->new_cluster ? &*state.recovery->new_cluster : nullptr;
}

bool IsTentative(const State& state, const Member& member) {
  const NewCluster* new_cluster = NewClusterOf(state);
  return new_cluster != nullptr && new_cluster->seed_member.id == member.id &&
         new_cluster->tentative;
}

State StateFor(const State& state, const Member& member) {
  State own = state;
  const NewCluster* new_cluster = NewClusterOf(state);
  if (new_cluster != nullptr && new_cluster->seed_member.id == member.id) {
    own.cluster_id = new_cluster->cluster_id;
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
