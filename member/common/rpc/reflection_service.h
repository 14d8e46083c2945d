#pragma once

#include "member/common/rpc/router.h"

namespace quorate::rpc {

// Serves gRPC reflection, v1 and v1alpha. It describes the services of `router`, including those
// added later, and the files that they import. Like health checks, it needs no credentials.
void AddReflectionService(Router& router);

}  // namespace quorate::rpc
