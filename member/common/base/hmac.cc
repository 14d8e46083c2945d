#include "member/common/base/hmac.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "member/common/base/check.h"

namespace quorate {

std::string HmacSha256(std::string_view key, std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  const unsigned char* done = HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                                   reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                                   reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  QUORATE_CHECK(done != nullptr, "OpenSSL has no HMAC with SHA-256");
  return digest;
}

}  // namespace quorate
