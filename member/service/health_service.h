#pragma once

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Serves grpc.health.v1.Health.
void AddHealthService(rpc::Router& router, Executor& executor, const host::Host& host);

}  // namespace quorate::service
