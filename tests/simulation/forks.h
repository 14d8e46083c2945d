#pragma once

#include "tests/simulation/simulation.h"

namespace quorate::simulation {

// A cluster without an operator, whose owner does what can make its history fork: puts back old
// copies of disks, wipes them, forces members, and makes the cluster again. No design keeps one
// history through that. What must hold is that histories are never spliced, that no member gives
// up a write that it has applied, and that harm to a minority never stops the majority.
Run SimulateForks(uint64_t seed);

}  // namespace quorate::simulation
