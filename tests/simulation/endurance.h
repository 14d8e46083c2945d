#pragma once

#include <vector>

#include "tests/simulation/clients.h"
#include "tests/simulation/scene.h"

namespace quorate::simulation {

// Gives a minority of the `voters` of a healthy cluster a fault that stays on, and requires the
// others to take writes and reads meanwhile. A member whose disk hangs must say so, and neither it
// nor one that is starved of CPU may go on leading. The faults are over when it returns.
void EndureLastingFaults(Scene& scene, Clients& clients, std::vector<Machine*> voters);

}  // namespace quorate::simulation
