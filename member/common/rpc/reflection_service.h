#pragma once

#include "member/common/rpc/router.h"

namespace quorate::rpc {

// Serves gRPC's reflection, v1 and v1alpha. It describes the services of `router`, whenever they
// were added, and the files that they import. Like health, it needs no credentials.
void AddReflectionService(Router& router);

}  // namespace quorate::rpc
