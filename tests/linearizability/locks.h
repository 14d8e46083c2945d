#pragma once

#include <map>

#include "member/common/base/status.h"
#include "tests/linearizability/history.h"
#include "tests/linearizability/lifetimes.h"
#include "tests/linearizability/model.h"

namespace quorate::linearizability {

// A client holds a lock from the moment that a Lock call succeeds, until it calls Unlock or its
// lease may end. The client may abandon any number of calls before that, and takes a new lease
// afterwards. The arguments must outlive this object.
class Locks {
 public:
  Locks(const std::vector<Call>& calls, const Lifetimes& leases);

  // Fails if two clients held one lock at one time.
  absl::Status CheckExclusion() const;

  // Whether the answer to a Lock or an Unlock is true of `model`, which is at its revision.
  static absl::Status CheckAnswer(const Call& call, const Model& model);

  // What calls made by `deadline` can do to their keys in the revision after `model`'s. No response
  // names these revisions, and a member may write a waiter's key any number of times.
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
