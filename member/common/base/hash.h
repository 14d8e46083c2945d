#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace quorate {

// XXH3, to detect corruption of bytes that were stored or sent.
uint64_t Checksum(std::string_view bytes, uint64_t seed = 0);

// Returns the 32 raw bytes, not hex.
std::string Sha256(std::string_view bytes);

}  // namespace quorate
