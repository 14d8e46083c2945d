#pragma once

#include "member/base/status.h"
#include "tests/history/history.h"

namespace quorate::history {

// Succeeds if the history is linearizable: there is one order of the operations in which the model
// (model.h) gives every reply, revisions included, and in which none comes before one that had
// returned when it was called. Each watch must have got exactly that order's changes to its range,
// from its first revision to the last that it heard of, with no revision split or repeated.
//
// Replies name their revision, which fixes their place. So the only search is for the revisions
// that no reply accounts for, among the operations whose outcome is unknown. Where a watch of all
// keys saw those revisions, nothing is ever tried twice.
//
// A violation is FailedPrecondition, and the message quotes the operations. ResourceExhausted
// says that the search gave up, because too many revisions were seen by nobody.
absl::Status Check(const History& history);

}  // namespace quorate::history
