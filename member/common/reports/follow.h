#pragma once

// What `quorate follow`, the plugin and the operator say about a standby.

#include <string>

#include "member/common/api/follow.pb.h"

namespace quorate::reports {

std::string FollowStatusAsText(const admin::v1::FollowStatus& status);
std::string FollowStatusAsJson(const admin::v1::FollowStatus& status);

// The outcome, with what a forced promotion has lost. Empty if none was asked for.
std::string PromotionText(const admin::v1::Promotion& promotion);

// The text, with "a key" for each key that a straggler has written. Only root may see those, and
// others read logs and Kubernetes objects too.
std::string WithoutKeys(std::string_view text);

}  // namespace quorate::reports
