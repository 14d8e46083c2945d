#pragma once

#include "member/follow/leader/leading.h"

namespace quorate::follow {

// Succeeds once the standby and its live source have had the same HashKV at the standby's revision,
// and notes that in the report. Aborted if they differ.
Step Prove(Leading& leading);

}  // namespace quorate::follow
