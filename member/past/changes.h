// What the store and the archive have in common when they answer `log`. No I/O.
#pragma once

#include "member/common/api/past.pb.h"
#include "member/store/history.h"

namespace quorate::past {

using admin::v1::LogRequest;
using admin::v1::LogResponse;
using admin::v1::ReadPastRequest;
using admin::v1::ReadPastResponse;
using store::KeyChange;
using store::KeyRange;
using store::Revision;

// A page of the log ends early if its keys are this large.
inline constexpr size_t kLogPageBytes = 4 << 20;

absl::Status Validate(const LogRequest& request);
absl::Status Validate(const ReadPastRequest& request);

// The first change that the request does not ask for.
KeyChange EndOf(const LogRequest& request);

LogResponse::Change Describe(KeyChange change, const mvccpb::KeyValue& record,
                             std::string_view stored);

}  // namespace quorate::past
