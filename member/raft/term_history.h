// A log's term history: where each of its latest terms starts. It outlives trimming, so that two
// members can tell whether their logs agree at an index whose entry one of them no longer holds.
#pragma once

#include "member/raft/types.h"

namespace quorate::raft {

// The start of the term that covers `index`. Null if the history does not reach back that far.
const api::Position* TermStartAt(const api::TermHistory& terms, LogIndex index);

// Whether the history has the term of `position`, but from another leader.
bool HasOtherLeader(const api::TermHistory& terms, const api::Position& position);

// Adds the entry that follows all that the history covers. Returns whether that changed it.
bool Extend(api::TermHistory& terms, const api::Entry& entry);

// Forgets the terms that start at or after `index`.
void ForgetFrom(api::TermHistory& terms, LogIndex index);

// Makes `last` the end of the history. One that does not lead up to it is forgotten.
void EndAt(api::TermHistory& terms, Position last);

}  // namespace quorate::raft
