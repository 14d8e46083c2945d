#pragma once

#include "tests/simulation/simulation.h"

namespace quorate::simulation {

// A cluster without an operator, whose owner does what can make its history fork: restores old
// copies of disks, wipes disks, uses --force-new-cluster, and creates the cluster again. No design
// keeps one history through that. What must hold is that histories are never spliced, that no
// member gives up a write that it has applied, and that damage to a minority never stops the
// majority.
RunResult SimulateForks(uint64_t seed);

}  // namespace quorate::simulation
