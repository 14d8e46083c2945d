// The updates to a copy of the state that several rules share.
#pragma once

#include <vector>

#include "operator/plan/busy_state.h"
#include "operator/plan/views.h"

namespace quorate::plan {

// Adds `item` to a list that keeps only its newest `most`: the state must fit its ConfigMap.
template <typename T>
void AppendBounded(size_t most, std::vector<T>& list, const T& item) {
  if (list.size() >= most) list.erase(list.begin());
  list.push_back(item);
}

inline SaveState AfterLiveRead(SaveState save) {
  save.needs_live_read = true;
  return save;
}

// How many new members `operation` still needs. The number follows the spec, so scaling in the
// middle of an operation changes that operation.
int NewMembersWanted(const WithLeader& cluster, const Operation& operation);

// Begins `operation`, and plans the new members that it needs. The caller sets its kind, its reason
// and the member that it is about.
SaveState BeginOperation(const Idle& cluster, Operation operation);

// Adds `count` new members to the running operation, under names and ids that were never used.
void AddNewMembers(BusyState& state, const Observed& observed, int count);

// The new member in the slot of the voter that `operation` replaces has been promoted.
bool ReplacementVotes(const State& state, const Operation& operation);

// Makes the state agree with the leader's configuration, which a majority must have confirmed.
void SyncWithConfiguration(State& state, const WithLeader& cluster);

void AddStep(Operation& operation, const VerifiedChange& step);

// Records that the pending `change` took effect at `index`.
SaveState RecordVerified(const Busy& cluster, const MembershipChange& change, LogIndex index);

// Records the timelines that this member reports as the cluster's.
void TakeAncestry(State& state, const Report& report);

// The state with its operation moved to the history.
State CloseOperation(const BusyState& running, Time now);

// Cancels the running operation, if there is one, and moves it to the history.
void CancelForNewCluster(State& state, Time now);

// A state with no members and no operation.
State BareState(const Observed& observed, ClusterId id);

// The `nth` new id from this observation's entropy. Never zero.
uint64_t FreshId(const Observed& observed, int nth);

}  // namespace quorate::plan
