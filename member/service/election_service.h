#pragma once

#include "member/service/router.h"
#include "member/service/watch_service.h"

namespace quorate::service {

// Serves v3electionpb.Election.
void AddElectionService(Router& router, Watches& watches);

}  // namespace quorate::service
