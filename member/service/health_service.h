#pragma once

#include "member/host/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Serves grpc.health.v1.Health.
void AddHealthService(Router& router, Executor& executor, const host::Host& host);

}  // namespace quorate::service
