#pragma once

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Serves etcdserverpb.Auth and quorate.admin.v1.Access.
void AddAuthService(rpc::Router& router, host::Host& host);

}  // namespace quorate::service
