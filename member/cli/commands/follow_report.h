// What `quorate follow` prints.
#pragma once

#include <string>

#include "member/common/api/follow.pb.h"

namespace quorate::cli {

std::string FollowStatusAsText(const admin::v1::FollowStatus& status);
std::string FollowStatusAsJson(const admin::v1::FollowStatus& status);

}  // namespace quorate::cli
