#pragma once

#include <cstdint>

#include "member/common/base/status.h"
#include "tests/simulation/context.h"

namespace quorate::simulation {

struct RunResult {
  // The first violation of a property, if there was one.
  absl::Status status;
  Counts counts;
  // A hash of every committed entry, and of the random generator at the end.
  uint64_t fingerprint = 0;
};

// One cluster's life: the operator creates it, clients use it, and faults strike. Then the faults
// end, and the cluster must reach its spec with the same data on every member. The seed decides
// everything.
RunResult Simulate(uint64_t seed);

// The same, but most clusters have spec.backup, and the faults include those that replace a
// cluster: a majority is destroyed, or the owner asks for a restore.
RunResult SimulateRecovery(uint64_t seed);

}  // namespace quorate::simulation
