#include "member/common/base/hash.h"

#include <openssl/evp.h>
#include <xxhash.h>
#ifdef __x86_64__
// The same functions, with the widest vector instructions that the CPU has.
#include <xxh_x86dispatch.h>
#endif

#include "member/common/base/check.h"

namespace quorate {

uint64_t Checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string Sha256(std::string_view bytes) {
  // Looking the algorithm up costs more than hashing a token.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::string digest(32, '\0');
  const int status =
      EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()),
                 nullptr, algorithm, nullptr);
  QUORATE_CHECK(status == 1, "OpenSSL has no SHA-256");
  return digest;
}

}  // namespace quorate
