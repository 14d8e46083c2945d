#pragma once

#include <map>
#include <optional>
#include <string>

#include "member/api/command.pb.h"
#include "tests/simulated/machine.h"
#include "tests/simulated/safety.h"

namespace quorate::sim {

// Clients that read and write through any member, and hold each answer against all earlier ones.
// Revisions put operations in one order, so linearizability is that this order respects real time.
class Clients {
 public:
  static constexpr char kRootPassword[] = "secret";

  Clients(simulated::Dice& dice, simulated::Safety& safety) : dice_(dice), safety_(safety) {}

  // Starts a random request on a member that serves.
  void Act(simulated::Machine& machine);
  void LogIn(simulated::Machine& machine);
  void Write(simulated::Machine& machine);

  api::Caller caller() const;
  bool logged_in() const { return token_.has_value(); }
  int acknowledged() const { return acknowledged_; }

  // Checks that no lease has ended on `machine` before its holder was told that it could.
  void CheckLeases(const simulated::Machine& machine, Instant now);
  int renewals() const { return renewals_; }

  // Checks that each acknowledged write is there, each refused one is not, and none ran twice.
  void CheckWrites(const simulated::Machine& machine);

 private:
  // Its outcome is unknown while neither field is set.
  struct Attempt {
    int64_t revision = 0;
    bool refused = false;
  };

  struct Lease {
    // A state at or after this index has had the lease.
    uint64_t index;
    Instant safe_until;
  };

  void GrantLease(simulated::Machine& machine);
  void RenewLease(simulated::Machine& machine);
  void Read(simulated::Machine& machine);
  void Compact(simulated::Machine& machine);
  void CheckError(const absl::Status& error);

  simulated::Dice& dice_;
  simulated::Safety& safety_;
  std::optional<std::string> token_;
  // By the key that only this write puts.
  std::map<std::string, Attempt> attempts_;
  std::map<int64_t, uint64_t> read_at_revision_;
  std::map<int64_t, Lease> leases_;
  int renewals_ = 0;
  int64_t newest_seen_ = 0;
  int acknowledged_ = 0;
};

}  // namespace quorate::sim
