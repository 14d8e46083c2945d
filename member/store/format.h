#pragma once

#include <cstdint>

namespace quorate::store {

// The newest format of commands and records that this version reads.
inline constexpr uint32_t kFormat = 1;

}  // namespace quorate::store
