#pragma once

#include "member/service/router.h"

namespace quorate::service {

// Serves gRPC's reflection, v1 and v1alpha. It describes the services of `router`, whenever they
// were added, and the files that they import. Like health, it needs no credentials.
void AddReflectionService(Router& router);

}  // namespace quorate::service
