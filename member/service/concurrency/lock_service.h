#pragma once

#include "member/common/rpc/router.h"
#include "member/service/watch_service.h"

namespace quorate::service {

// Serves v3lockpb.Lock.
void AddLockService(rpc::Router& router, Watches& watches);

}  // namespace quorate::service
