#pragma once

#include "member/follow/leader/leading.h"

namespace quorate::follow {

// Keeps a standby up to date with an archive. It copies the newest point if `copy` is set or the
// standby has no place in the archive, and then commits each change. It ends only with an error.
Step FollowArchive(Leading& leading, bool copy);

}  // namespace quorate::follow
