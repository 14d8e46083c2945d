#pragma once

#include <optional>

#include "member/backup/archive/writing/settings.h"
#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::service {

// Serves `log` and `undelete`. The references must outlive the router.
void AddPastService(rpc::Router& router, const host::Host& host,
                    const std::optional<archive::Settings>& backup);

}  // namespace quorate::service
