#pragma once

#include <stop_token>

#include "member/common/base/clock.h"

namespace quorate::kube {

// The wait after so many failures in a row, counted from 1. It starts near 200 ms and doubles up to
// near 10 s, with jitter so that callers who failed together do not return together.
Duration Backoff(int failures);

// Returns early if `stop` is requested.
void Sleep(Duration duration, const std::stop_token& stop);

}  // namespace quorate::kube
