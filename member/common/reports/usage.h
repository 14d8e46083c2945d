// What `quorate usage`, the plugin and the operator say about what fills a store.
#pragma once

#include <string>

#include "member/common/api/diagnosis.pb.h"

namespace quorate::reports {

std::string UsageAsText(const admin::v1::UsageResponse& usage);
std::string UsageAsJson(const admin::v1::UsageResponse& usage);

// A sentence on the longest prefix that has over half of the bytes, or else on the largest prefix.
// Empty if no key has a prefix.
std::string LargestPrefixText(const admin::v1::UsageResponse& usage);

}  // namespace quorate::reports
