#pragma once

#include <functional>

#include "member/common/api/admin.pb.h"
#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

inline std::string AdminPath(std::string_view method) {
  return fmt::format("/quorate.admin.v1.Admin/{}", method);
}

// Fails unless the call arrived on the admin listener.
absl::Status RequireAdminListener(const api::Caller& caller);

// Serves quorate.admin.v1.Admin. `hint` passes addresses on to the peer transport.
void AddAdminService(rpc::Router& router, host::Host& host,
                     std::function<absl::Status(const admin::v1::HintAddressesRequest&)> hint);

}  // namespace quorate::service
