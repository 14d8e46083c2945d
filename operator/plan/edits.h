// Changes to a copy of the state that several rules make.
#pragma once

#include <vector>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Adds `item` to a list that keeps only its newest `most`: the state must fit its ConfigMap.
template <typename T>
void AppendKeeping(size_t most, std::vector<T>& list, const T& item) {
  if (list.size() >= most) list.erase(list.begin());
  list.push_back(item);
}

inline SaveState Irrevocably(SaveState save) {
  save.irrevocable = true;
  return save;
}

// How many newcomers `operation` still needs. It follows the spec, so scaling in the middle of an
// operation changes that operation. It needs a leader.
int JoinersWanted(const Observed& observed, const Operation& operation);

// Makes `operation` the one under way, and plans the newcomers that it needs. The caller gives its
// kind, its reason and what it is about. It needs a leader, and no operation may be under way.
SaveState BeginOperation(const Observed& observed, Operation operation);

// Adds `count` newcomers to the operation under way, under names and ids that were never used.
void AddJoiners(State& state, const Observed& observed, int count);

// The newcomer that took the slot of the voter that the operation replaces has got its vote.
bool HeirVotes(const State& state);

// Makes the state agree with the leader's configuration, which a majority must have confirmed.
void Follow(State& state, const Observed& observed);

void AddStep(Operation& operation, const VerifiedChange& step);

// Ends the pending change as done at `index`. It needs a leader.
SaveState RecordVerified(const Observed& observed, LogIndex index);

// Records the timelines that this member reports as the cluster's.
void TakeAncestry(State& state, const Report& report);

// Moves the operation under way to the history.
void CloseOperation(State& state, Time now);

// The `nth` id that this observation can give. Never zero.
uint64_t FreshId(const Observed& observed, int nth);

}  // namespace quorate::plan
