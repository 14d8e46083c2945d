#pragma once

#include <cstdint>

namespace quorate::etcd {

// A plain integer, as it is in every request and response.
using Revision = int64_t;

}  // namespace quorate::etcd
