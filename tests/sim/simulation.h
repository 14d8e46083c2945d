#pragma once

#include <set>
#include <string>

#include "tests/sim/clients.h"
#include "tests/simulated/safety.h"
#include "tests/simulated/world.h"

namespace quorate::sim {

// One cluster's life under faults. The seed picks its size, its settings, its clients' requests,
// its membership changes and every fault.
class Simulation {
 public:
  // What happened, so that a test can tell that the run was not trivial.
  struct Tally {
    int writes = 0;
    int renewals = 0;
    int terms = 0;
    int changes = 0;
    int refusals = 0;
    int crashes = 0;
    int snapshots = 0;

    bool operator==(const Tally&) const = default;
  };

  explicit Simulation(uint64_t seed);

  // Both return the first breach of a property, if there is one.
  absl::Status RunWithFaults(Duration duration);
  // Ends the faults. Then every member must serve, take a write and hold the same state.
  absl::Status Settle();

  Tally tally() const;

 private:
  void Found(int voters);
  void Observe(simulated::Machine& machine);
  void InjectFault();
  void Partition();
  void ChangeMembership(simulated::Machine& via);
  api::MembershipChange ChooseChange(const api::Configuration& configuration);
  void Boot(simulated::Machine& machine);
  simulated::Machine* Leader() const;
  std::vector<simulated::Machine*> Members() const;
  bool Converged() const;
  void CheckOutcomes();

  simulated::World world_;
  simulated::Dice& dice_;
  simulated::Safety safety_;
  Clients clients_;
  Tally tally_;
  int changes_asked_ = 0;
  // The index of each change that was answered, by request id. Zero if it was refused.
  std::map<std::string, uint64_t> outcomes_;
  std::set<MemberId> installing_;
};

}  // namespace quorate::sim
