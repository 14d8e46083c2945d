#pragma once

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Serves etcdserverpb.KV.
void AddKvService(rpc::Router& router, host::Host& host);

}  // namespace quorate::service
