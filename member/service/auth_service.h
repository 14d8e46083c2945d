#pragma once

#include "member/host/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Serves etcdserverpb.Auth and quorate.admin.v1.Access.
void AddAuthService(Router& router, host::Host& host);

}  // namespace quorate::service
