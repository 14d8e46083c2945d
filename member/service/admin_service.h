#pragma once

#include <functional>

#include "member/api/admin.pb.h"
#include "member/replica/host.h"
#include "member/service/router.h"

namespace quorate::service {

// Serves quorate.admin.v1.Admin. `hint` passes addresses on to the peer transport.
void AddAdminService(Router& router, replica::Host& host,
                     std::function<absl::Status(const admin::v1::HintAddressesRequest&)> hint);

}  // namespace quorate::service
