#pragma once

#include "member/common/api/past.pb.h"
#include "member/common/client/connection.h"

namespace quorate::client {

inline constexpr Method<admin::v1::DescribePastRequest, admin::v1::DescribePastResponse>
    kDescribePast{"/quorate.admin.v1.Past/Describe"};
inline constexpr Method<admin::v1::LogRequest, admin::v1::LogResponse> kLog{
    "/quorate.admin.v1.Past/Log"};
inline constexpr Method<admin::v1::ReadPastRequest, admin::v1::ReadPastResponse> kReadPast{
    "/quorate.admin.v1.Past/Read"};
inline constexpr Method<etcdserverpb::TxnRequest, etcdserverpb::TxnResponse> kWritePast{
    "/quorate.admin.v1.Past/Write"};

// The most changes that one call of Log returns.
inline constexpr uint32_t kMaxLogPage = 10'000;
// The most keys that one call of Write changes.
inline constexpr int kMaxPastWrites = 256;

}  // namespace quorate::client
