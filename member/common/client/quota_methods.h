#pragma once

#include "member/common/api/quota.pb.h"
#include "member/common/client/connection.h"

namespace quorate::client {

inline constexpr Method<admin::v1::Quota, admin::v1::SetQuotaResponse> kSetQuota{
    "/quorate.admin.v1.Quotas/Set"};
inline constexpr Method<admin::v1::ListQuotasRequest, admin::v1::ListQuotasResponse> kListQuotas{
    "/quorate.admin.v1.Quotas/List"};

}  // namespace quorate::client
