#pragma once

#include <map>

#include "member/common/base/status.h"
#include "tests/linearizability/history.h"

namespace quorate::linearizability {

// The lifetimes of leases, or of users' access. Each begins once and ends once. Neither moment need
// have a revision, so they are checked by the clients' clock. The calls must outlive this object.
class Lifetimes {
 public:
  static Lifetimes OfLeases(const std::vector<Call>& calls);
  static Lifetimes OfAccess(const std::vector<Call>& calls);

  // Fails if a lease or access was found before its beginning or after its end, or was missing
  // before it may end.
  absl::Status Check() const;

  // When a client first asked to end it, or else when its last promised TTL runs out.
  Time EarliestEnd(const std::string& name) const;
  // The answer with the lowest revision by which it had ended. Null if there is none.
  const Call* EndedBy(const std::string& name) const;

 private:
  struct Life {
    const Call* beginning = nullptr;
    // Of the beginning and the renewals that succeeded, the one that was called last.
    const Call* promise = nullptr;
    Time asked_to_end = kNever;
    // Of the answers that found it: the first to return, and the last to be called.
    const Call* first_found = nullptr;
    const Call* last_found = nullptr;
    // Of the answers that show its end: the first to return, and that with the lowest revision.
    const Call* first_ended = nullptr;
    const Call* lowest_ended = nullptr;

    void Found(const Call& call);
    void Missed(const Call& call);
    void Ended(const Call& call);
  };

  explicit Lifetimes(const char* noun) : noun_(noun) {}

  // `own` are the calls about this kind of thing.
  void Read(const std::vector<const Call*>& own);

  const char* noun_;
  std::map<std::string, Life> lives_;
};

}  // namespace quorate::linearizability
