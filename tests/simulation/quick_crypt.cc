// Replaces libcrypt's function, because bcrypt at its lowest cost takes an eighth of a seed's
// time. A hash has the same form, and depends on the password and the salt.
#include <crypt.h>
#include <fmt/core.h>

#include <string_view>

#include "member/common/base/hash.h"

char* crypt_rn(const char* phrase, const char* setting, void* data, int /*size*/) noexcept {
  constexpr size_t kCostAndSaltBytes = 29;
  const std::string_view salt = std::string_view(setting).substr(0, kCostAndSaltBytes);
  char* hash = static_cast<crypt_data*>(data)->output;
  *fmt::format_to(hash, "{}{:031x}", salt, quorate::Checksum(phrase, quorate::Checksum(salt))) = 0;
  return hash;
}
