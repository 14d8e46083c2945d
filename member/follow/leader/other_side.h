#pragma once

#include "member/follow/leader/leading.h"

namespace quorate::follow {

// The duty of a primary whose flags name a source. That may be the source that it was promoted
// over, which must be fenced and stay so. It may be its own standby, which may have been promoted
// by force. Any other source is refused, because the cluster has data of its own.
Step CheckOtherSide(Leading& leading);

}  // namespace quorate::follow
