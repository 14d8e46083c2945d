// The options that `quorate` and the plugin share for `top` and `usage`.
#pragma once

#include "member/common/reports/top.h"

namespace CLI {
class App;
}

namespace quorate::reports {

inline constexpr char kTopHelp[] = "Show who has loaded the members in the last minute";
inline constexpr char kUsageHelp[] = "Show which prefixes, keys and leases fill the store";

void AddTopFlags(CLI::App& command, TopOptions& options);
void AddUsageFlags(CLI::App& command, admin::v1::UsageRequest& request);

}  // namespace quorate::reports
