// A log's term history: where each of its latest terms starts. The history survives trimming, so
// two members can tell whether their logs match at an index even if the entry is gone.
#pragma once

#include "member/raft/types.h"

namespace quorate::raft {

// The start of the term that covers `index`. Null if the history does not reach back that far.
const api::Position* TermStartAt(const api::TermHistory& terms, LogIndex index);

// Whether the history has the term of `position`, but from another leader.
bool HasOtherLeader(const api::TermHistory& terms, const api::Position& position);

// Extends the history with the next entry of the log. Returns whether the history changed.
bool Extend(api::TermHistory& terms, const api::Entry& entry);

// Forgets the terms that start at or after `index`.
void ForgetFrom(api::TermHistory& terms, LogIndex index);

// Makes the history end at `last`. If the history has another term there, it starts again at
// `last`.
void EndAt(api::TermHistory& terms, Position last);

}  // namespace quorate::raft
