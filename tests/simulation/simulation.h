#pragma once

#include <cstdint>

#include "member/common/base/status.h"
#include "tests/simulation/scene.h"

namespace quorate::simulation {

struct Run {
  // The first breach of a property, if there was one.
  absl::Status status;
  Tally tally;
  // Of every committed entry, and of the dice at the end.
  uint64_t fingerprint = 0;
};

// One cluster's life: the operator creates it, clients use it, and faults strike. Then the faults
// end, and it must reach its spec with every member alike. The seed decides all of it.
Run Simulate(uint64_t seed);

// The same, but most clusters have spec.backup, and the faults include those that replace a
// cluster: a majority is destroyed, or the owner asks for a restore.
Run SimulateRecovery(uint64_t seed);

}  // namespace quorate::simulation
