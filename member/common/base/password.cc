#include "member/common/base/password.h"

#include <crypt.h>
#include <openssl/crypto.h>

#include <memory>

#include "member/common/base/errors.h"

namespace quorate {
namespace {

constexpr size_t kMaxPasswordBytes = 72;

// Empty if `setting` is malformed.
std::string Crypt(const std::string& password, const char* setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* hash = crypt_rn(password.c_str(), setting, scratch.get(), sizeof *scratch);
  return hash == nullptr ? "" : hash;
}

}  // namespace

absl::StatusOr<std::string> HashPassword(const std::string& password, int cost, const Salt& salt) {
  if (password.size() > kMaxPasswordBytes) return errors::PasswordTooLong();
  if (password.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError("bcrypt: password contains a zero byte");
  }
  char setting[CRYPT_GENSALT_OUTPUT_SIZE];
  if (crypt_gensalt_rn("$2a$", cost, reinterpret_cast<const char*>(salt.data()), sizeof salt,
                       setting, sizeof setting) == nullptr) {
    return absl::InvalidArgumentError(fmt::format("bcrypt: cost {} is not within 4 to 31", cost));
  }
  return Crypt(password, setting);
}

bool PasswordMatches(const std::string& password, const std::string& hash) {
  // libcrypt knows weaker schemes too, and a client can store any text as a hash.
  if (!hash.starts_with("$2") || password.find('\0') != std::string::npos) return false;
  const std::string computed = Crypt(password, hash.c_str());
  return computed.size() == hash.size() &&
         CRYPTO_memcmp(computed.data(), hash.data(), hash.size()) == 0;
}

}  // namespace quorate
