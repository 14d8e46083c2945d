#pragma once

#include <string_view>

#include "member/common/base/status.h"
#include "member/host/host.h"

namespace quorate::service {

// Why the member is not fit to serve the method at `grpc_path` now. A stalled member serves only
// what describes it. A corrupt one also serves what it takes to replace it and clear the alarm.
absl::Status CheckFitness(const host::Host& host, std::string_view grpc_path);

}  // namespace quorate::service
