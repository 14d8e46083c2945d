// What `quorate top` and the plugin's `top` print.
#pragma once

#include <map>
#include <string>

#include "member/common/api/diagnosis.pb.h"
#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::reports {

inline constexpr Duration kTopInterval = std::chrono::seconds(2);

struct TopOptions {
  admin::v1::TopRequest Request() const;

  // "user", "client" or "prefix".
  std::string by = "user";
  // "requests", "bytes", "time" or "refused".
  std::string sort = "requests";
  size_t limit = 20;
  bool watch = false;
};

// By the member's name.
using TopResponses = std::map<std::string, absl::StatusOr<admin::v1::TopResponse>>;

// These add up the members that have answered, and name those that have not.
std::string TopAsText(const TopResponses& responses, const TopOptions& options);
std::string TopAsJson(const TopResponses& responses, const TopOptions& options);

}  // namespace quorate::reports
