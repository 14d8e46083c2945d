#pragma once

#include <map>

#include "member/common/base/status.h"
#include "tests/linearizability/history.h"
#include "tests/linearizability/lifetimes.h"
#include "tests/linearizability/model.h"

namespace quorate::linearizability {

// A client holds a lock from the moment that a Lock call succeeds, until it calls Unlock or its
// lease may end. It may give up any number of calls before that, and takes a new lease after it.
// The arguments must outlive this.
class Locks {
 public:
  Locks(const std::vector<Call>& calls, const Lifetimes& leases);

  // Fails if two clients held one lock at one time.
  absl::Status CheckExclusion() const;

  // Whether the answer to a Lock or an Unlock is true of `model`, which is at its revision.
  static absl::Status CheckAnswer(const Call& call, const Model& model);

  // What calls made by `deadline` can do to a key of theirs in the revision after `model`'s. No
  // answer names these revisions, and how often a member writes a waiter's key is its own affair.
  std::vector<Change> PossibleChanges(const Model& model, Time deadline) const;

 private:
  // All calls about one key.
  struct Bid {
    Time called = kNever;
    // When the first call that did not succeed was made.
    Time failed = kNever;
    Time unlocked = kNever;
    const Call* won = nullptr;
  };

  const Lifetimes& leases_;
  std::map<std::string, Bid> bids_;
};

}  // namespace quorate::linearizability
