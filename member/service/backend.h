#pragma once

#include "member/common/rpc/front_end.h"
#include "member/host/host.h"
#include "member/service/probes.h"

namespace quorate::service {

// Connects a front end to a member. `host` and `probes` must outlive the front end.
rpc::Backend MemberBackend(const host::Host& host, const Probes& probes,
                           const replica::Options& options);

}  // namespace quorate::service
