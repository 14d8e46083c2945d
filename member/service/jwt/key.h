#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::service {

// One of the signing methods of RFC 7518 and RFC 8037, with its key.
class JwtKey {
 public:
  // With only a public key, it can verify but not sign. For HMAC, the exact bytes of the private
  // key file are the secret. Fails if a key does not match the method or the other key.
  static absl::StatusOr<JwtKey> Load(std::string_view method, const std::string& private_key_file,
                                     const std::string& public_key_file);

  std::string_view method() const;
  absl::StatusOr<std::string> Sign(std::string_view text) const;
  bool Verify(std::string_view text, std::string_view signature) const;

  struct Method;

 private:
  JwtKey(const Method& method, std::shared_ptr<EVP_PKEY> key, bool can_sign)
      : method_(&method), key_(std::move(key)), can_sign_(can_sign) {}

  const Method* method_;
  std::shared_ptr<EVP_PKEY> key_;
  bool can_sign_;
};

}  // namespace quorate::service
