#pragma once

#include <absl/strings/escaping.h>

#include <string>

namespace quorate {

// `digits` must be pairs of hexadecimal digits. Debian 13's Abseil deprecates this call, and
// Debian 12's lacks its successor.
inline std::string FromHex(absl::string_view digits) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  return absl::HexStringToBytes(digits);
#pragma GCC diagnostic pop
}

}  // namespace quorate
