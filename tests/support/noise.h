#pragma once

#include <random>
#include <string>

namespace quorate {

// Bytes that do not compress. The same seed gives the same bytes.
inline std::string Noise(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

}  // namespace quorate
