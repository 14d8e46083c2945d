#pragma once

#include "member/common/api/diagnosis.pb.h"
#include "member/common/client/connection.h"

namespace quorate::client {

inline constexpr Method<admin::v1::TopRequest, admin::v1::TopResponse> kTop{
    "/quorate.admin.v1.Diagnosis/Top"};
inline constexpr Method<admin::v1::UsageRequest, admin::v1::UsageResponse> kUsage{
    "/quorate.admin.v1.Diagnosis/Usage"};

// A busy member may need this long to walk its keys.
inline constexpr Duration kUsageDeadline = std::chrono::minutes(2);

}  // namespace quorate::client
