#pragma once

#include "member/service/router.h"
#include "member/service/watch_service.h"

namespace quorate::service {

// Serves v3lockpb.Lock.
void AddLockService(Router& router, Watches& watches);

}  // namespace quorate::service
