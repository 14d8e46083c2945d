#pragma once

#include <cstdint>

namespace quorate::store {

// The newest format of commands and records that this version reads.
//
//   2  The quota is enforced at apply. A cluster can be read-only, or a standby.
inline constexpr uint32_t kFormat = 2;

}  // namespace quorate::store
