#pragma once

#include "member/replica/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Serves grpc.health.v1.Health.
void AddHealthService(Router& router, Executor& executor, const replica::Host& host);

}  // namespace quorate::service
