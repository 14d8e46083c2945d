// Changes to a copy of the state that several rules make.
#pragma once

#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Adds `count` newcomers to the operation under way, under names and ids that were never used.
void AddNewcomers(State& state, const Observed& observed, int count);

// The newcomer that took the slot of the voter that the operation replaces has got its vote.
bool HeirVotes(const State& state);

// Makes the state agree with the leader's configuration, which a majority must have confirmed.
void Follow(State& state, const Observed& observed);

void AddStep(Operation& operation, const VerifiedChange& step);

// Ends the pending change as done at `index`. It needs a leader.
SaveState RecordVerified(const Observed& observed, LogIndex index);

// Moves the operation under way to the history.
void CloseOperation(State& state, Time now);

// The `nth` id that this observation can give. Never zero.
uint64_t FreshId(const Observed& observed, int nth);

}  // namespace quorate::plan
