#pragma once

#include <map>

#include "tests/simulation/tokens.h"

namespace quorate::simulation {

// Holders of leases. No lease may end before the time that its holder was promised, nor because
// its renewal had to wait for a paused leader.
class Leases {
 public:
  Leases(Context& context, Tokens& tokens) : context_(context), tokens_(tokens) {}

  void Grant(Machine& machine);
  void Renew(Machine& machine);
  // A random lease, which may have expired unnoticed. Zero if there is none.
  int64_t Any();
  void Check(const Machine& machine);

 private:
  static constexpr seconds kTtl{2};

  struct Lease {
    // A state at or after this index has had the lease.
    uint64_t index;
    Instant safe_until;
  };

  void RenewAtLastMoment(int64_t id);
  void RenewAfterPause(Machine& leader, int64_t id, Term term);
  void OnRenewed(int64_t id, Instant asked, bool found);

  Context& context_;
  Tokens& tokens_;
  std::map<int64_t, Lease> leases_;
};

}  // namespace quorate::simulation
