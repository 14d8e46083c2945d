#pragma once

#include "member/common/base/status.h"
#include "tests/linearizability/history.h"

namespace quorate::linearizability {

// Succeeds if the history is linearizable: there is one order of the operations in which the model
// (model.h) gives every reply, revisions included, and in which none comes before one that had
// returned when it was called. Each watch must have got exactly that order's changes to its range,
// from its first revision to the last that it heard of, with no revision split or repeated.
//
// The other calls must keep the rules of lifetimes.h, locks.h and compactions.h. A lease's end
// deletes all its keys in one revision, and no key is left once an answer has shown that end.
//
// Replies name their revision, which fixes their place. So the only search is for the revisions
// that no reply accounts for, among the operations whose outcome is unknown, the ends of leases and
// the writes of locks. Where a watch of all keys saw those revisions, nothing is ever tried twice.
//
// A violation is FailedPrecondition, and the message quotes the operations. ResourceExhausted
// says that the search gave up, because too many revisions were seen by nobody.
absl::Status Check(const History& history);

}  // namespace quorate::linearizability
