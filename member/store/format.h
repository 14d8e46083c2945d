#pragma once

#include <cstdint>

namespace quorate::store {

// The newest format of commands and records that this version reads.
//
//   2  The quota is enforced at apply.
inline constexpr uint32_t kFormat = 2;

}  // namespace quorate::store
