#pragma once

#include <stop_token>

#include "member/common/base/clock.h"

namespace quorate::kube {

// The delay after `failures` consecutive failures, counted from 1. It starts near 200 ms and
// doubles up to about 10 s. Jitter keeps callers that failed together from retrying together.
Duration Backoff(int failures);

// Returns early if `stop` is requested.
void Sleep(Duration duration, const std::stop_token& stop);

}  // namespace quorate::kube
