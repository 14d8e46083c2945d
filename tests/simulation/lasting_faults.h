#pragma once

#include <vector>

#include "tests/simulation/clients.h"
#include "tests/simulation/context.h"

namespace quorate::simulation {

// Gives a minority of the `voters` of a healthy cluster a fault that lasts, and requires the
// others to take writes and reads meanwhile. A member whose disk hangs must report that. Neither
// that member nor a member that is starved of CPU may stay the leader. The faults are over when the
// function returns.
void CheckProgressUnderLastingFaults(Context& context, Clients& clients,
                                     std::vector<Machine*> voters);

}  // namespace quorate::simulation
