#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>
#include <string_view>

#include "member/common/base/check.h"

namespace quorate {

// The SHA-256 of bytes that arrive in pieces.
class RunningDigest {
 public:
  static constexpr size_t kBytes = 32;

  RunningDigest() { Check(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr)); }

  void Add(std::string_view bytes) {
    Check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  // Call it once.
  std::string Finish() {
    std::string digest(kBytes, '\0');
    Check(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()),
                             nullptr));
    return digest;
  }

 private:
  static void Check(int status) { QUORATE_CHECK(status == 1, "OpenSSL has no SHA-256"); }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace quorate
